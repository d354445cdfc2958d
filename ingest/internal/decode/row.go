package decode

import (
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// row is a result of a log store's query, by [columnKey]. A nested value is its JSON.
type row map[string]string

// columnKey leaves out the case, spaces, the zone that Azure's portal adds in brackets, and
// the byte-order mark of an appended file, behind which quotes stay in the cell.
func columnKey(column string) string {
	column, _, _ = strings.Cut(strings.Trim(column, "\"\ufeff"), " [")
	return strings.ToLower(strings.Join(strings.Fields(column), ""))
}

var timeColumns = []string{"@timestamp", "timestamp", "timegenerated"}

func (r row) first(keys ...string) string {
	for _, key := range keys {
		if r[key] != "" {
			return r[key]
		}
	}
	return ""
}

// logAnalyticsRow decodes a row as az monitor log-analytics query prints it.
func logAnalyticsRow(d *Decoder, found object) bool {
	if found.fields["TimeGenerated"] == nil && found.fields["AuditId"] == nil && found.fields["log_s"] == nil {
		return false
	}
	cells := row{}
	for key, value := range found.fields {
		cells[columnKey(key)] = string(value)
		if value[0] == '"' || value[0] == 'n' {
			cells[columnKey(key)] = found.text(key)
		}
	}
	d.noteForm(auditsiftv1.Form_FORM_OTHER)
	d.row(cells, found.line)
	return true
}

// row decodes a log line, or else the fields of an audit record.
func (d *Decoder) row(cells row, line int64) {
	envelope := fields{"@log": encode(cells["@log"]), "logStream": encode(cells.first("@logstream", "logstreamname"))}
	cluster := cloudWatchCluster(envelope)
	if id := cells.first("_resourceid", "resourceid"); id != "" {
		cluster = aksCluster(id)
	}
	content := cells.first(recordColumns...)
	if content == "" {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		d.within(cluster, line, func() { d.auditColumns(cells, line) })
		return
	}
	outer := d.writer
	defer func() { d.writer = outer }()
	d.writer = d.writerIn(envelope)
	if namespace := cells["podnamespace"]; namespace != "" {
		d.writer = d.podWriter(namespace, cells["podname"], cells["containername"], cells["computer"])
	} else if category := cells["category"]; category != "" {
		d.writer = d.aksWriter(category, cells.first("podname", "pod_s"))
	}
	stamp := cells.first(timeColumns...)
	micros, isAmbiguous := cellTime(stamp)
	if isAmbiguous && !isRecord([]byte(content)) {
		d.skip(AmbiguousDate, line)
		return
	}
	d.unwrap(cluster, content, object{fields: envelope, line: line, at: logTime{micros, stamp}})
}

// auditColumns are an audit record's fields, with the keys of the columns that can hold
// each. Where a column holds an object, columns such as user.username can stand in for it.
var auditColumns = []struct {
	field    string
	keys     []string
	children []string
}{
	{field: "level"}, {field: "auditID"}, {field: "stage"}, {field: "requestURI"}, {field: "verb"}, {field: "userAgent"},
	{field: "user", children: []string{"username"}},
	{field: "impersonatedUser", children: []string{"username"}},
	{field: "objectRef", children: []string{"resource", "subresource", "namespace", "name", "apiGroup", "apiVersion", "resourceVersion"}},
	{field: "responseStatus", children: []string{"code", "reason", "message"}},
	{field: "sourceIPs"}, {field: "annotations"}, {field: "requestObject"}, {field: "responseObject"},
	{field: "requestReceivedTimestamp", keys: []string{"requestreceivedtime"}},
	{field: "stageTimestamp", keys: append([]string{"stagereceivedtime"}, timeColumns...)},
}

// auditColumns puts together a record that a table such as AKSAudit has taken apart.
func (d *Decoder) auditColumns(cells row, line int64) {
	record := fields{"kind": encode("Event"), "apiVersion": encode("audit.k8s.io/v1")}
	for _, column := range auditColumns {
		key := strings.ToLower(column.field)
		cell := strings.TrimSpace(cells.first(append([]string{key}, column.keys...)...))
		isText := column.children == nil && !strings.HasSuffix(key, "object") && key != "sourceips" && key != "annotations"
		switch {
		case strings.HasSuffix(key, "timestamp") && cell != "":
			micros, isAmbiguous := cellTime(cell)
			if isAmbiguous {
				d.skip(AmbiguousDate, line)
				return
			}
			if micros != 0 {
				record[column.field] = encode(auditStamp(micros))
			}
		case cell == "":
			if children := cells.childrenOf(key, column.children); len(children) > 0 {
				record[column.field] = encode(children)
			}
		case isText:
			record[column.field] = encode(cell)
		// Azure puts a remark in place of a body that is too large.
		case strings.ContainsAny(cell[:1], "{[") && json.Valid([]byte(cell)):
			record[column.field] = json.RawMessage(cell)
		}
	}
	if !d.respelledAudit(record, line) {
		d.skip(Malformed, line)
	}
}

func (r row) childrenOf(key string, names []string) map[string]string {
	children := map[string]string{}
	for _, child := range names {
		if cell := strings.TrimSpace(r[key+"."+strings.ToLower(child)]); cell != "" {
			children[child] = cell
		}
	}
	return children
}

func auditStamp(micros int64) string {
	return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000Z")
}
