package decode

import (
	"cmp"
	"strings"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// decodeAKSRecord decodes a record of Azure's diagnostic logs, which holds one line in properties.log.
func decodeAKSRecord(d *Decoder, record jsonObject) bool {
	properties := record.child("properties")
	content := properties.text("log")
	if content == "" {
		return false
	}
	d.producer = d.aksProducer(record.text("category"), properties.text("pod"))
	d.decodeEnvelopeText(aksCluster(record.text("resourceId")), content, record)
	return true
}

// aksProducer returns the producer for a part of the control plane, which Azure names by its category of log.
func (d *Decoder) aksProducer(category, pod string) producer {
	return producer{program: d.intern(cmp.Or(category, unnamedProgram)), node: d.intern(cmp.Or(pod, category))}
}

// aksCluster returns the cluster that an Azure resource id names.
func aksCluster(resourceID string) Cluster {
	// Azure's names ignore case, and it often writes them in capitals.
	id := strings.ToLower(resourceID)
	_, name, _ := strings.Cut(id, "/managedclusters/")
	_, group, _ := strings.Cut(id, "/resourcegroups/")
	group, _, _ = strings.Cut(group, "/")
	cluster := Cluster{Platform: "azure", Distribution: "aks"}
	if name != "" {
		cluster.Name = name
		cluster.ID = group + "/" + name
	}
	return cluster
}

// decodeLogAnalyticsRow decodes a row as az monitor log-analytics query prints it.
func decodeLogAnalyticsRow(d *Decoder, found jsonObject) bool {
	if !found.hasAny("TimeGenerated", "AuditId", "log_s") {
		return false
	}
	cells := row{}
	for key, value := range found.fields {
		cells[columnKey(key)] = string(value)
		isStringOrNull := value[0] == '"' || value[0] == 'n'
		if isStringOrNull {
			cells[columnKey(key)] = found.text(key)
		}
	}
	d.noteForm(auditsiftv1.Form_FORM_OTHER)
	d.decodeRow(cells, found.line)
	return true
}
