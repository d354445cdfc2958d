package decode

import "cmp"

// decodeOTLPRecord decodes a log record of OTLP's JSON encoding.
func decodeOTLPRecord(d *Decoder, record jsonObject) bool {
	content := record.child("body").text("stringValue")
	if content == "" {
		return false
	}
	if d.producer.pod == "" && !mentionsAudit([]byte(content)) {
		d.producer = d.otlpProducer(otlpAttributes(record.fields))
	}
	d.decodeEnvelopeText(Cluster{}, content, record)
	return true
}

// readOTLPResource reads the cluster and the producer from the attributes that all of a resource's records share.
func readOTLPResource(d *Decoder, header fields) bool {
	attributes := otlpAttributes(header.child("resource"))
	cluster := Cluster{Name: attributes["k8s.cluster.name"], ID: attributes["k8s.cluster.uid"]}
	if id := cmp.Or(attributes["openshift.cluster.uid"], attributes["openshift.cluster_id"]); id != "" {
		cluster.ID = id
		cluster.Distribution = "openshift"
	}
	d.setCluster(cluster)
	d.producer = d.otlpProducer(attributes)
	return true
}

// otlpAttributes returns the string attributes of a record or a resource.
func otlpAttributes(holder fields) map[string]string {
	var list []fields
	if raw := holder["attributes"]; raw == nil || !parseJSON(raw, &list) {
		return nil
	}
	attributes := make(map[string]string, len(list))
	for _, attribute := range list {
		attributes[attribute.text("key")] = attribute.child("value").text("stringValue")
	}
	return attributes
}

// otlpProducer returns the producer that the attributes name, or else the current producer.
func (d *Decoder) otlpProducer(attributes map[string]string) producer {
	if pod := attributes["k8s.pod.name"]; pod != "" {
		return d.podProducer(attributes["k8s.namespace.name"], pod, attributes["k8s.container.name"], attributes["k8s.node.name"])
	}
	if file := attributes["log.file.path"]; file != "" {
		return d.shippedFileProducer(file)
	}
	return d.producer
}
