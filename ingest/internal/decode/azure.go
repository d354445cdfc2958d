package decode

import (
	"cmp"
	"strings"
)

// aksRecord decodes a record of Azure's diagnostic logs.
func aksRecord(d *Decoder, record object) bool {
	properties := record.child("properties")
	content := properties.text("log")
	if content == "" {
		return false
	}
	d.writer = d.aksWriter(record.text("category"), properties.text("pod"))
	d.unwrap(aksCluster(record.text("resourceId")), content, record)
	return true
}

// aksWriter names a part of the control plane by its category of log.
func (d *Decoder) aksWriter(category, pod string) writer {
	return writer{program: d.intern(cmp.Or(category, unnamedProgram)), node: d.intern(cmp.Or(pod, category))}
}

func aksCluster(resourceID string) Cluster {
	// Azure's names ignore case, and it often writes them in capitals.
	id := strings.ToLower(resourceID)
	_, name, _ := strings.Cut(id, "/managedclusters/")
	_, group, _ := strings.Cut(id, "/resourcegroups/")
	group, _, _ = strings.Cut(group, "/")
	cluster := Cluster{Platform: "azure", Distribution: "aks"}
	if name != "" {
		cluster.Name, cluster.ID = name, group+"/"+name
	}
	return cluster
}
