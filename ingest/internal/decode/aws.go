package decode

import (
	"regexp"
	"strings"
)

var eksLogGroup = regexp.MustCompile(`/aws/eks/([^/]+)/cluster`)

// cloudWatchCluster reads the log group or, failing that, the stream's name.
func cloudWatchCluster(envelope fields) Cluster {
	cluster := Cluster{Platform: "aws", Distribution: "eks"}
	for _, key := range []string{"logGroup", "logGroupName", "logGroupIdentifier", "@log"} {
		if group := eksLogGroup.FindStringSubmatch(envelope.text(key)); group != nil {
			cluster.Name, cluster.ID = group[1], strings.TrimPrefix(envelope.text("owner")+"/"+group[1], "/")
			return cluster
		}
	}
	if strings.HasPrefix(envelope.text("logStreamName")+envelope.text("logStream"), "kube-apiserver-audit-") {
		return cluster
	}
	return Cluster{}
}

// subscriptionRecord reads what a CloudWatch Logs subscription sends. A control
// message only tests that the destination can be reached.
func subscriptionRecord(d *Decoder, around fields) bool {
	d.enter(cloudWatchCluster(around))
	return around.text("messageType") != "CONTROL_MESSAGE"
}

func firehoseRequest(d *Decoder, around fields) bool {
	if id := around.text("requestId"); id != "" && around["records"] != nil {
		d.FirehoseRequest, d.Redelivers = clean(id, maxNameBytes), true
	}
	return true
}

// firehoseRecord decodes {"data":"…"}, which holds a gzipped subscription record.
func firehoseRecord(d *Decoder, record object) bool {
	if len(record.fields) != 1 || record.text("data") == "" {
		return false
	}
	d.unpack(record.fields["data"], record.line)
	return true
}

// insightsField decodes one field of a row of Logs Insights results.
func insightsField(d *Decoder, field object) bool {
	if len(field.fields) != 2 || field.text("field") == "" || field.fields["value"] == nil {
		return false
	}
	if field.text("field") == "@message" {
		d.unwrap(Cluster{}, field.text("value"), field)
	}
	return true
}
