package decode

import "strings"

// aksRecord decodes a record of Azure's diagnostic logs.
func aksRecord(d *Decoder, record object) bool {
	content := record.child("properties").text("log")
	if content == "" {
		return false
	}
	// Azure's names ignore case, and it writes them in capitals here.
	id := strings.ToLower(record.text("resourceId"))
	_, name, _ := strings.Cut(id, "/managedclusters/")
	_, group, _ := strings.Cut(id, "/resourcegroups/")
	group, _, _ = strings.Cut(group, "/")
	cluster := Cluster{Platform: "azure", Distribution: "aks"}
	if name != "" {
		cluster.Name, cluster.ID = name, group+"/"+name
	}
	d.unwrap(cluster, content, record)
	return true
}
