package decode

import "cmp"

// otlpRecord decodes a log record of OTLP's JSON encoding.
func otlpRecord(d *Decoder, record object) bool {
	content := record.child("body").text("stringValue")
	if content == "" {
		return false
	}
	if d.writer.pod == "" && !mentionsAudit([]byte(content)) {
		d.writer = d.otlpWriter(otlpAttributes(record.fields))
	}
	d.unwrap(Cluster{}, content, record)
	return true
}

// otlpResource reads the attributes that all of a resource's records share.
func otlpResource(d *Decoder, around fields) bool {
	attributes := otlpAttributes(around.child("resource"))
	cluster := Cluster{Name: attributes["k8s.cluster.name"], ID: attributes["k8s.cluster.uid"]}
	if id := cmp.Or(attributes["openshift.cluster.uid"], attributes["openshift.cluster_id"]); id != "" {
		cluster.ID, cluster.Distribution = id, "openshift"
	}
	d.enter(cluster)
	d.writer = d.otlpWriter(attributes)
	return true
}

// otlpAttributes returns those that are texts.
func otlpAttributes(holder fields) map[string]string {
	var list []fields
	if raw := holder["attributes"]; raw == nil || !parse(raw, &list) {
		return nil
	}
	attributes := make(map[string]string, len(list))
	for _, attribute := range list {
		attributes[attribute.text("key")] = attribute.child("value").text("stringValue")
	}
	return attributes
}

func (d *Decoder) otlpWriter(attributes map[string]string) writer {
	if pod := attributes["k8s.pod.name"]; pod != "" {
		return d.podWriter(attributes["k8s.namespace.name"], pod, attributes["k8s.container.name"], attributes["k8s.node.name"])
	}
	if file := attributes["log.file.path"]; file != "" {
		return d.fileWriter(file)
	}
	return d.writer
}
