package decode

// otlpRecord decodes a log record of OTLP's JSON encoding.
func otlpRecord(d *Decoder, record object) bool {
	content := record.child("body").text("stringValue")
	if content == "" {
		return false
	}
	d.unwrap(Cluster{}, content, record)
	return true
}

// otlpResource reads the attributes that all of a resource's records share.
func otlpResource(d *Decoder, around fields) bool {
	var attributes []fields
	if raw := around.child("resource")["attributes"]; raw == nil || !parse(raw, &attributes) {
		return true
	}
	var cluster Cluster
	for _, attribute := range attributes {
		switch value := attribute.child("value").text("stringValue"); attribute.text("key") {
		case "k8s.cluster.name":
			cluster.Name = value
		case "k8s.cluster.uid":
			cluster.ID = value
		case "openshift.cluster.uid", "openshift.cluster_id":
			cluster.ID, cluster.Distribution = value, "openshift"
		}
	}
	d.enter(cluster)
	return true
}
