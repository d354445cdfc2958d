package decode

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var eksLogGroup = regexp.MustCompile(`/aws/eks/([^/]+)/cluster`)

// eksAuditStreamPrefix starts the name of each CloudWatch Logs stream that holds an EKS audit log.
const eksAuditStreamPrefix = "kube-apiserver-audit-"

// cloudWatchCluster returns the EKS cluster that an envelope's log group names. Without a log group,
// the name of an audit stream still shows that the cluster is EKS.
func cloudWatchCluster(envelope fields) Cluster {
	cluster := Cluster{Platform: "aws", Distribution: "eks"}
	for _, key := range []string{"logGroup", "logGroupName", "logGroupIdentifier", "@log"} {
		if group := eksLogGroup.FindStringSubmatch(envelope.text(key)); group != nil {
			cluster.Name = group[1]
			cluster.ID = strings.TrimPrefix(envelope.text("owner")+"/"+group[1], "/")
			return cluster
		}
	}
	if strings.HasPrefix(envelope.firstText("logStreamName", "logStream", "@logStream"), eksAuditStreamPrefix) {
		return cluster
	}
	return Cluster{}
}

// readSubscriptionHeader reads the fields around the events that a CloudWatch Logs subscription sends. It passes
// over a control message, which only tests that the destination can be reached.
func readSubscriptionHeader(d *Decoder, header fields) bool {
	d.setCluster(cloudWatchCluster(header))
	if header["logStream"] != nil {
		d.producer = d.producerFromMetadata(header)
	}
	return header.text("messageType") != "CONTROL_MESSAGE"
}

// readFirehoseHeader notes the id of a Firehose request, which the answer to the request must repeat.
func readFirehoseHeader(d *Decoder, header fields) bool {
	if id := header.text("requestId"); id != "" && header["records"] != nil {
		d.FirehoseRequest = copyText(id, maxNameBytes)
		d.SenderRetries = true
	}
	return true
}

// decodeFirehoseRecord decodes {"data":"…"}, which holds a gzipped subscription record. Firehose writes
// the same under "rawData" when it backs a record up to S3 after a delivery has failed.
func decodeFirehoseRecord(d *Decoder, record jsonObject) bool {
	switch {
	case record.text("rawData") != "":
		d.decodeEnvelopeBase64(record.fields["rawData"], record.line)
	case len(record.fields) == 1 && record.text("data") != "":
		d.decodeEnvelopeBase64(record.fields["data"], record.line)
	default:
		return false
	}
	return true
}

// cloudWatchCutSuffix ends some of the events that were over CloudWatch Logs' limit on size.
var cloudWatchCutSuffix = []byte("[Truncated...]")

// isCutByCloudWatch reports whether an envelope holds only a piece of an audit record. When CloudWatch Logs cuts an
// event without cloudWatchCutSuffix, the event ends at the size limit and the rest follows as an event of its own.
func (d *Decoder) isCutByCloudWatch(content []byte, envelope jsonObject) bool {
	const nearSmallestLimit = 255 << 10
	isNearLimit := len(content) >= nearSmallestLimit
	opensObject := bytes.HasPrefix(content, []byte("{"))
	if opensObject && bytes.HasSuffix(content, []byte("}")) && (!isNearLimit || json.Valid(content)) {
		return false
	}
	isAuditStream := strings.HasPrefix(envelope.firstText("logStreamName", "logStream"), eksAuditStreamPrefix) ||
		d.producer.program == "kube-apiserver-audit"
	distribution := d.origin.Cluster.Distribution
	isFromCloudWatch := distribution == "eks" || envelope.text("field") == "@message" ||
		envelope.fields["@log"] != nil && distribution == ""
	if opensObject {
		// This would be the first piece of a record.
		return isNearLimit && (isAuditStream || isFromCloudWatch)
	}
	return isAuditStream || isFromCloudWatch && mentionsAudit(content) && !bytes.Contains(content, logRecordPrefix)
}

// decodeInsightsField decodes one field of a row of Logs Insights results. Only the field @message gives events.
func decodeInsightsField(d *Decoder, field jsonObject) bool {
	if len(field.fields) != 2 || field.text("field") == "" || field.fields["value"] == nil {
		return false
	}
	if field.text("field") == "@message" {
		d.decodeEnvelopeText(Cluster{}, field.text("value"), field)
	}
	return true
}

// decodeInsightsRow decodes a row of the JSON that the Logs Insights console saves. The console writes a
// message that was JSON as an object, and not as a string.
func decodeInsightsRow(d *Decoder, row jsonObject) bool {
	message := row.fields["@message"]
	if !bytes.HasPrefix(message, []byte("{")) {
		return false
	}
	d.noteForm(auditsiftv1.Form_FORM_WRAPPED)
	d.inEnvelope(cloudWatchCluster(row.fields), row.line, func() { d.decodeObject(message, row.line, row.at) })
	return true
}
