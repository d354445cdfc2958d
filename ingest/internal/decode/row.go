package decode

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"

	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

// row is a result of a log store's query, by [columnKey]. A nested value is its JSON.
type row map[string]string

// columnKey leaves out the case, and the zone that Azure's portal adds.
func columnKey(column string) string {
	return strings.TrimSuffix(strings.ToLower(strings.TrimSpace(column)), " [utc]")
}

var timeColumns = []string{"@timestamp", "timestamp", "timegenerated", "timegenerated [local time]"}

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
	return d.row(cells, found.line)
}

// row reports false if the row holds neither a log line nor the fields of an audit record.
func (d *Decoder) row(cells row, line int64) bool {
	envelope := fields{"@log": encode(cells["@log"]), "logStream": encode(cells.first("@logstream", "logstreamname"))}
	cluster := cloudWatchCluster(envelope)
	if id := cells.first("_resourceid", "resourceid"); id != "" {
		cluster = aksCluster(id)
	}
	content := cells.first(recordColumns...)
	if content == "" {
		d.noteForm(auditsiftv1.Form_FORM_OTHER)
		d.within(cluster, line, func() { d.auditColumns(cells, line) })
		return true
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
	micros, _ := cellTime(stamp) // A line that is not dated here may give its own time.
	d.unwrap(cluster, content, object{fields: envelope, line: line, at: logTime{micros, stamp}})
	return true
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
	{field: "stageTimestamp", keys: append([]string{"stagereceivedtime"}, timeColumns[:3]...)},
}

// auditColumns puts together a record that a table such as AKSAudit has taken apart.
func (d *Decoder) auditColumns(cells row, line int64) {
	record := fields{"kind": encode("Event"), "apiVersion": encode("audit.k8s.io/v1")}
	for _, column := range auditColumns {
		key := strings.ToLower(column.field)
		cell := cells.first(append([]string{key}, column.keys...)...)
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
		if cell := r[key+"."+strings.ToLower(child)]; cell != "" {
			children[child] = cell
		}
	}
	return children
}

// localDate is a date as a browser or a spreadsheet writes it, with the year last.
var localDate = regexp.MustCompile(`^(\d\d?)([/.-])(\d\d?)[/.-](\d{4}),? (\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?[\s\x{202f}]*([AP]M|[ap]m)?$`)

// cellTime returns 0 for what is no time, or is a date whose day and month could be either way round.
func cellTime(cell string) (micros int64, isAmbiguous bool) {
	parts := localDate.FindStringSubmatch(strings.TrimSpace(cell))
	if parts == nil {
		return jsonTime([]byte(strings.TrimSpace(cell))).micros, false
	}
	month, _ := strconv.Atoi(parts[1]) // The pattern allows only digits.
	day, _ := strconv.Atoi(parts[3])
	hour, _ := strconv.Atoi(parts[5])
	half := parts[9]
	switch {
	case parts[2] == "." || month > 12:
		day, month = month, day
	// Only the American form has AM and PM in capitals.
	case day <= 12 && day != month && (half == "" || half != strings.ToUpper(half)):
		return 0, true
	}
	if half != "" {
		hour %= 12
	}
	if strings.EqualFold(half, "PM") {
		hour += 12
	}
	return parseMicros(fmt.Sprintf("%s-%02d-%02dT%02d:%s:%s.%s0Z", parts[4], month, day, hour, parts[6], parts[7], parts[8])), false
}

func auditStamp(micros int64) string {
	return time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.000000Z")
}
