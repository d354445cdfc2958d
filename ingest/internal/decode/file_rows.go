package decode

import (
	"strings"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// row is one result of a log store's query, from CSV or from JSON. Its keys are made by [columnKey].
// A nested value is held as its JSON.
type row map[string]string

// columnKey normalises a column's name. It drops case, spaces, and the time zone that Azure's portal adds in
// brackets. It also drops the byte-order mark of an appended file, and the quotes that the mark keeps in the cell.
func columnKey(column string) string {
	column, _, _ = strings.Cut(strings.Trim(column, "\"\ufeff"), " [")
	return strings.ToLower(strings.Join(strings.Fields(column), ""))
}

// recordColumns hold a whole log line or audit record, in CloudWatch Logs and in Log Analytics' tables.
var recordColumns = []string{"@message", "message", "log_s", "logmessage", "logentry"}

// timeColumns hold the time of a row.
var timeColumns = []string{"@timestamp", "timestamp", "timegenerated"}

// first returns the first cell that is not empty among the columns with the given keys.
func (r row) first(keys ...string) string {
	for _, key := range keys {
		if r[key] != "" {
			return r[key]
		}
	}
	return ""
}

// decodeRow decodes a row that has a whole line in one of recordColumns, or else an audit record with a column for each field.
func (d *Decoder) decodeRow(cells row, line int64) {
	envelope := fields{"@log": encodeJSON(cells["@log"]), "logStream": encodeJSON(cells.first("@logstream", "logstreamname"))}
	cluster := cloudWatchCluster(envelope)
	if id := cells.first("_resourceid", "resourceid"); id != "" {
		cluster = aksCluster(id)
	}
	content := cells.first(recordColumns...)
	if content == "" {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		d.inEnvelope(cluster, line, func() { d.decodeAuditColumns(cells, line) })
		return
	}
	outer := d.producer
	defer func() { d.producer = outer }()
	d.producer = d.producerFromMetadata(envelope)
	if namespace := cells["podnamespace"]; namespace != "" {
		d.producer = d.podProducer(namespace, cells["podname"], cells["containername"], cells["computer"])
	} else if category := cells["category"]; category != "" {
		d.producer = d.aksProducer(category, cells.first("podname", "pod_s"))
	}
	stamp := cells.first(timeColumns...)
	micros, isAmbiguous := parseCellTime(stamp)
	if isAmbiguous && !isJSONOrTimestamped([]byte(content)) {
		d.skip(AmbiguousDate, line)
		return
	}
	d.decodeEnvelopeText(cluster, content, jsonObject{fields: envelope, line: line, at: logTime{micros, stamp}})
}

// auditColumn says which columns hold one field of an audit record.
type auditColumn struct {
	// field is the field's name in the record. In lower case it is also the key of the column.
	field string
	kind  cellKind
	// otherKeys are further columns that can hold the field, in order of preference.
	otherKeys []string
	// children are the fields of an object that can have columns of their own, such as user.username.
	// They are read only if the object's own cell is empty.
	children []string
}

type cellKind int

const (
	textCell cellKind = iota
	jsonCell
	timeCell
)

var auditColumns = []auditColumn{
	{field: "level"},
	{field: "auditID"},
	{field: "stage"},
	{field: "requestURI"},
	{field: "verb"},
	{field: "userAgent"},
	{field: "user", kind: jsonCell, children: []string{"username"}},
	{field: "impersonatedUser", kind: jsonCell, children: []string{"username"}},
	{field: "objectRef", kind: jsonCell, children: []string{
		"resource", "subresource", "namespace", "name", "apiGroup", "apiVersion", "resourceVersion",
	}},
	{field: "responseStatus", kind: jsonCell, children: []string{"code", "reason", "message"}},
	{field: "sourceIPs", kind: jsonCell},
	{field: "annotations", kind: jsonCell},
	{field: "requestObject", kind: jsonCell},
	{field: "responseObject", kind: jsonCell},
	{field: "requestReceivedTimestamp", kind: timeCell, otherKeys: []string{"requestreceivedtime"}},
	{field: "stageTimestamp", kind: timeCell, otherKeys: append([]string{"stagereceivedtime"}, timeColumns...)},
}

// decodeAuditColumns rebuilds and decodes an audit record that a table such as AKSAudit has split into columns.
func (d *Decoder) decodeAuditColumns(cells row, line int64) {
	record := fields{"kind": encodeJSON("Event"), "apiVersion": encodeJSON("audit.k8s.io/v1")}
	for _, column := range auditColumns {
		key := strings.ToLower(column.field)
		cell := strings.TrimSpace(cells.first(append([]string{key}, column.otherKeys...)...))
		switch {
		case column.kind == timeCell && cell != "":
			micros, isAmbiguous := parseCellTime(cell)
			if isAmbiguous {
				d.skip(AmbiguousDate, line)
				return
			}
			if micros != 0 {
				record[column.field] = encodeJSON(formatAuditTimestamp(micros))
			}
		case cell == "":
			if children := cells.childrenOf(key, column.children); len(children) > 0 {
				record[column.field] = encodeJSON(children)
			}
		case column.kind == textCell:
			record[column.field] = encodeJSON(cell)
		// A cell that should be JSON may not be, because Azure puts a remark in place of a body that is too large.
		case strings.ContainsAny(cell[:1], "{[") && json.Valid([]byte(cell)):
			record[column.field] = json.RawMessage(cell)
		}
	}
	if !d.decodeReformattedAudit(record, line) {
		d.skip(Malformed, line)
	}
}

// childrenOf returns the cells of the columns KEY.NAME that are not empty, by NAME.
func (r row) childrenOf(key string, names []string) map[string]string {
	children := map[string]string{}
	for _, child := range names {
		if cell := strings.TrimSpace(r[key+"."+strings.ToLower(child)]); cell != "" {
			children[child] = cell
		}
	}
	return children
}
