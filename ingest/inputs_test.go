package ingest_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/tinylib/msgp/msgp"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

type played struct {
	events []*auditsiftv1.Event
	input  *auditsiftv1.Input
	notes  []string
	// clusters holds each cluster's requests and labels, as text.
	clusters map[string]string
}

func play(t *testing.T, options ingest.Options, paths ...string) played {
	t.Helper()
	recording, err := ingest.Read(t.Context(), paths, options)
	expect.OK(t, err)
	defer recording.Close()
	result := played{input: new(auditsiftv1.Input), clusters: map[string]string{}}
	requests := map[string]int64{}
	expect.OK(t, recording.Batches(func(cluster string, next *auditsiftv1.Batch) error {
		requests[cluster] += next.Input.Requests
		labels := maps.Clone(next.InferredLabels)
		maps.Copy(labels, next.Labels)
		result.clusters[cluster] = fmt.Sprint(requests[cluster], " ", labels)
		result.events = append(result.events, next.Events...)
		wire.AddInput(result.input, next.Input)
		return nil
	}))
	result.notes = recording.Notes()
	return result
}

func playText(t *testing.T, content string) played {
	t.Helper()
	return play(t, ingest.Options{Stdin: strings.NewReader(content)}, "-")
}

// placeless drops what differs between forms of the same events.
func (p played) placeless() []*auditsiftv1.Event {
	for _, event := range p.events {
		event.Source, event.Line = "", 0
	}
	return p.events
}

func sample(count int) string {
	call := synth.Call{User: "shop/web", Verb: "get", Resource: "pods", Namespace: "shop", Name: "p", Code: 404}
	return new(synth.Log).Repeat(0, time.Second, count, call).String()
}

func lines(content string) []string { return strings.Split(strings.TrimSpace(content), "\n") }

func eachLine(content string, rewrite func(line string) string) string {
	var rewritten strings.Builder
	for _, line := range lines(content) {
		rewritten.WriteString(rewrite(line) + "\n")
	}
	return rewritten.String()
}

func indented(content string) string {
	var pretty bytes.Buffer
	if err := json.Indent(&pretty, []byte(content), "", "  "); err != nil {
		panic(err)
	}
	return pretty.String()
}

func eventList(content string) string {
	items := strings.ReplaceAll(strings.Join(lines(content), ","), `"kind":"Event","apiVersion":"audit.k8s.io/v1",`, "")
	return `{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":[` + items + `]}`
}

func gzipped(content string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	fmt.Fprint(writer, content)
	writer.Close()
	return packed.String()
}

func tarred(t testing.TB, files map[string]string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		expect.OK(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(files[name]))}))
		fmt.Fprint(writer, files[name])
	}
	expect.OK(t, writer.Close())
	return packed.String()
}

func zipped(t testing.TB, name, content string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	member, err := writer.Create(name)
	expect.OK(t, err)
	fmt.Fprint(member, content)
	expect.OK(t, writer.Close())
	return packed.String()
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		expect.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700))
		expect.OK(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	}
	return folder
}

func joined(content, separator string, rewrite func(line string) string) string {
	return strings.Join(lines(eachLine(content, rewrite)), separator)
}

func quoted(text string) string {
	literal, _ := json.Marshal(text)
	return string(literal)
}

func inBase64(content string) string { return base64.StdEncoding.EncodeToString([]byte(content)) }

func subscriptionRecord(cluster, content string) string {
	events := joined(content, ",", func(line string) string { return `{"id":"1","timestamp":1778594400000,"message":` + quoted(line) + `}` })
	return `{"logEvents":[` + events + `],"logGroup":"/aws/eks/` + cluster + `/cluster","logStream":"kube-apiserver-audit-1f","messageType":"DATA_MESSAGE","owner":"1234"}`
}

const controlMessage = `{"messageType":"CONTROL_MESSAGE","logGroup":"","logEvents":[{"id":"","timestamp":1778594400000,"message":"CWL CONTROL MESSAGE"}]}`

func firehoseRequest(records ...string) string {
	for i, record := range records {
		records[i] = `{"data":"` + inBase64(gzipped(record)) + `"}`
	}
	return `{"requestId":"r-1","timestamp":1778594400000,"records":[` + strings.Join(records, ",") + `]}`
}

func gkeEntry(project, method, resource, rest string) string {
	return `{"insertId":"i","timestamp":"2026-05-12T14:00:00.5Z","resource":{"labels":{"cluster_name":"shop","location":"eu-1","project_id":"` + project + `"}},` +
		`"protoPayload":{"serviceName":"k8s.io","methodName":"io.k8s.` + method + `","resourceName":"` + resource + `","authenticationInfo":{"principalEmail":"u"}` + rest + `}}`
}

// fluentChunk is Fluent Bit's MessagePack: since 2.1 each time is paired with metadata.
func fluentChunk(content string, withMetadata bool) string {
	var chunk []byte
	for _, line := range lines(content) {
		chunk = msgp.AppendArrayHeader(chunk, 2)
		if withMetadata {
			chunk = msgp.AppendArrayHeader(chunk, 2)
		}
		chunk = append(chunk, "\xd7\x00\x6a\x03\x32\x60\x00\x00\x00\x0a"...)
		if withMetadata {
			chunk = msgp.AppendMapHeader(chunk, 0)
		}
		record := map[string]any{"log": line}
		if withMetadata {
			decoder := json.NewDecoder(strings.NewReader(line))
			decoder.UseNumber()
			_ = decoder.Decode(&record)
		}
		chunk, _ = msgp.AppendIntf(chunk, record)
	}
	return string(chunk)
}

func zstdPacked(content string) string {
	packer, _ := zstd.NewWriter(nil)
	return string(packer.EncodeAll([]byte(content), nil))
}
