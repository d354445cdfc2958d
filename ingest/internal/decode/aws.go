package decode

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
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
	if strings.HasPrefix(envelope.firstText("logStreamName", "logStream", "@logStream"), "kube-apiserver-audit-") {
		return cluster
	}
	return Cluster{}
}

// subscriptionRecord reads what a CloudWatch Logs subscription sends. A control
// message only tests that the destination can be reached.
func subscriptionRecord(d *Decoder, around fields) bool {
	d.enter(cloudWatchCluster(around))
	if around["logStream"] != nil {
		d.writer = d.writerIn(around)
	}
	return around.text("messageType") != "CONTROL_MESSAGE"
}

func firehoseRequest(d *Decoder, around fields) bool {
	if id := around.text("requestId"); id != "" && around["records"] != nil {
		d.FirehoseRequest, d.Redelivers = clean(id, maxNameBytes), true
	}
	return true
}

// firehoseRecord decodes {"data":"…"}, which holds a gzipped subscription record, and
// the same as Firehose backs it up to S3 after a delivery has failed.
func firehoseRecord(d *Decoder, record object) bool {
	switch {
	case record.text("rawData") != "":
		d.unpack(record.fields["rawData"], record.line)
	case len(record.fields) == 1 && record.text("data") != "":
		d.unpack(record.fields["data"], record.line)
	default:
		return false
	}
	return true
}

// cloudWatchCutMark ends some of the events that were over CloudWatch Logs' limit on size.
var cloudWatchCutMark = []byte("[Truncated...]")

// isCutByCloudWatch reports whether an event is a piece of an audit record. The others end at the
// limit with no mark, and the rest of the record follows as an event of its own.
func (d *Decoder) isCutByCloudWatch(content []byte, envelope object) bool {
	const nearSmallestLimit = 255 << 10
	if bytes.HasPrefix(content, []byte("{")) && bytes.HasSuffix(content, []byte("}")) && (len(content) < nearSmallestLimit || json.Valid(content)) {
		return false
	}
	isAuditStream := strings.HasPrefix(envelope.firstText("logStreamName", "logStream"), "kube-apiserver-audit-") || d.writer.program == "kube-apiserver-audit"
	isFromCloudWatch := d.origin.Cluster.Distribution == "eks" || envelope.text("field") == "@message" || envelope.fields["@log"] != nil && d.origin.Cluster.Distribution == ""
	if bytes.HasPrefix(content, []byte("{")) {
		return len(content) >= nearSmallestLimit && (isAuditStream || isFromCloudWatch)
	}
	return isAuditStream || isFromCloudWatch && mentionsAudit(content) && !bytes.Contains(content, auditOpening)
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

// insightsRow decodes a row of the JSON that the Logs Insights console saves, in which a message that was JSON is no string.
func insightsRow(d *Decoder, row object) bool {
	message := row.fields["@message"]
	if !bytes.HasPrefix(message, []byte("{")) {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	d.within(cloudWatchCluster(row.fields), row.line, func() { d.record(message, row.line, row.at) })
	return true
}
