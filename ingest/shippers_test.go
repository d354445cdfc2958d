package ingest_test

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/testkit/brokertest"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
	"github.com/auditsift/auditsift/proto/subject"
)

// intake is a running ingest service, and the stream behind it.
type intake struct {
	brokertest.Running
	broker *brokertest.Broker
	t      *testing.T
}

func startIntake(t *testing.T) intake {
	t.Helper()
	t.Parallel()
	broker := brokertest.Start(t)
	return intake{broker.Run(config.Config{}, ingest.Service), broker, t}
}

type answer struct {
	*http.Response
	body string
}

func (in intake) post(cluster, body string, header ...string) answer {
	in.t.Helper()
	request, err := http.NewRequestWithContext(in.t.Context(), http.MethodPost, in.URL+"/v1/ingest/"+cluster, strings.NewReader(body))
	expect.OK(in.t, err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	expect.OK(in.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	expect.OK(in.t, err)
	return answer{response, string(content)}
}

// stored sums what the stream holds of a cluster.
func (in intake) stored(cluster string) *auditsiftv1.Input {
	in.t.Helper()
	total := new(auditsiftv1.Input)
	for next := uint64(1); ; {
		message, err := in.broker.Bus.Events.GetMsg(in.t.Context(), next, jetstream.WithGetMsgSubject(subject.Events(cluster)+".*"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return total
		}
		expect.OK(in.t, err)
		decoded, err := bus.DecodeBatch(message.Header, message.Data)
		expect.OK(in.t, err)
		wire.AddInput(total, decoded.Input)
		next = message.Sequence + 1
	}
}

// retried sends a request while the broker is down, and twice more once it is back.
func (in intake) retried(cluster, body string, header ...string) (refusal, success answer) {
	in.t.Helper()
	in.broker.Stop()
	refusal = in.post(cluster, body, header...)
	in.broker.Resume()
	in.post(cluster, body, header...)
	success = in.post(cluster, body, header...)
	expect.Equal(in.t, "statuses", []int{refusal.StatusCode, success.StatusCode}, []int{503, 200})
	return refusal, success
}

func TestAuditWebhook(t *testing.T) {
	in := startIntake(t)
	large := strings.Replace(sample(400), `"requestReceived`, `"responseObject":{"items":["`+strings.Repeat("x", 12<<20)+`"]},"requestReceived`, 1)
	expect.Equal(t, "status with a 12 MiB event", in.post("large?timeout=30s", eventList(large)).StatusCode, 200)
	in.retried("c?timeout=30s", eventList(sample(400)), "Content-Type", "application/json")
	expect.Equal(t, "status of an empty list", in.post("c", `{"kind":"EventList","items":[]}`).StatusCode, 200)
	expect.Equal(t, "requests", []int64{in.stored("large").Requests, in.stored("c").Requests}, []int64{400, 400})
}

func TestFluentBitOverHTTP(t *testing.T) {
	in := startIntake(t)
	records := eachLine(sample(50), func(line string) string { return `{"date":1778594400.5,"log":` + quoted(line) + "}" })
	compressions := map[string]func(string) string{
		"": func(plain string) string { return plain }, "gzip": gzipped, "zstd": zstdPacked,
		"snappy": func(plain string) string { return string(snappy.Encode(nil, []byte(plain))) },
		"deflate": func(plain string) string {
			var packed bytes.Buffer
			packer := zlib.NewWriter(&packed)
			fmt.Fprint(packer, plain)
			packer.Close()
			return packed.String()
		},
	}
	for format, body := range map[string]string{
		"json": "[" + strings.Join(lines(records), ",") + "]", "json_lines": records,
		"json_stream": strings.Join(lines(records), ""), "msgpack": fluentChunk(sample(50), true),
	} {
		for encoding, compress := range compressions {
			for range 2 {
				expect.Equal(t, "status", in.post(format+encoding, compress(body), "Content-Encoding", encoding).StatusCode, 200)
			}
			expect.Equal(t, format+" "+encoding, in.stored(format+encoding), &auditsiftv1.Input{Events: 50, Requests: 50})
		}
	}
	in.retried("c", gzipped(records), "Content-Encoding", "gzip")
	expect.Equal(t, "requests", in.stored("c").Requests, 50)
}

func TestFirehose(t *testing.T) {
	in := startIntake(t)
	header := []string{"X-Amz-Firehose-Request-Id", "r-1", "Content-Encoding", "gzip"}
	cut := sample(6) + lines(sample(7))[6][:200] + "[Truncated...]"
	refusal, success := in.retried("c", gzipped(firehoseRequest(controlMessage, subscriptionRecord("shop", cut))), header...)
	reachability := in.post("c", firehoseRequest(controlMessage), header[:2]...)
	tooLarge := in.post("c", bomb(t), header[:2]...)
	for _, c := range []struct {
		answer
		status int
	}{{refusal, 503}, {success, 200}, {reachability, 200}, {tooLarge, 400}} {
		var body struct {
			RequestID, ErrorMessage string
			Timestamp               int64
		}
		expect.OK(t, json.Unmarshal([]byte(c.body), &body))
		expect.Equal(t, "answer", fmt.Sprint(c.StatusCode, c.Header["Content-Type"], c.ContentLength, body.RequestID, body.Timestamp > 1e12, body.ErrorMessage == ""),
			fmt.Sprint(c.status, []string{"application/json"}, len(c.body), "r-1", true, c.status == 200))
	}
	expect.Equal(t, "stored", in.stored("c"), &auditsiftv1.Input{Events: 6, Requests: 6, Skipped: map[string]int64{"cut-by-cloudwatch": 1}})
}

func TestPubSubPush(t *testing.T) {
	in := startIntake(t)
	push := func(entry string) string {
		return `{"message":{"attributes":{},"data":"` + inBase64(entry) + `","messageId":"7","publishTime":"` + stamp + `"},"subscription":"projects/p/subscriptions/s"}`
	}
	in.retried("c", push(gkeEntry("p", "core.v1.pods.list", "core/v1/pods", "")))
	expect.Equal(t, "status of another service's entry", in.post("c", push(`{"protoPayload":{"serviceName":"compute.googleapis.com"}}`)).StatusCode, 200)
	expect.Equal(t, "stored", in.stored("c"), &auditsiftv1.Input{Events: 1, Requests: 1, Skipped: map[string]int64{"unrecognized": 1}})
}

// bomb is a few kilobytes that expand to 2 GiB.
func bomb(t *testing.T) string {
	t.Helper()
	packer, err := zstd.NewWriter(nil)
	expect.OK(t, err)
	return strings.Repeat(string(packer.EncodeAll([]byte(strings.Repeat("x", 8<<20)), nil)), 256)
}

func TestLimitsAreNamed(t *testing.T) {
	in := startIntake(t)
	for limit, refused := range map[string]answer{
		"limit on decompressed size (512 MiB": in.post("c", bomb(t)),
		"limit of 64 MiB)":                    in.post("c", zstdPacked(strings.Repeat("x", 65<<20))),
		"1,000,000 lines in a row":            in.post("c", zstdPacked(strings.Repeat("a\n", 2_000_000))),
		"limit of 10,000 levels":              in.post("c", strings.Repeat(`{"a":`, 20_000)),
		"64 MiB for a Snappy block":           in.post("c", "\xff\xff\xff\xff\x07", "Content-Encoding", "snappy"),
	} {
		expect.Equal(t, "status", refused.StatusCode, 413)
		expect.Contains(t, refused.body, limit)
	}
	connection, err := net.Dial("tcp", strings.TrimPrefix(in.URL, "http://"))
	expect.OK(t, err)
	defer connection.Close()
	fmt.Fprint(connection, "POST /v1/ingest/c HTTP/1.1\r\nHost: h\r\nContent-Length: 2000000000\r\n\r\n")
	status, err := bufio.NewReader(connection).ReadString('\n')
	expect.OK(t, err)
	expect.Contains(t, status, "413")
}

// Fluent Bit writes CONNECT and one PUB, and never reads.
func TestFluentBitOnTheRawSubject(t *testing.T) {
	in := startIntake(t)
	chunk := "[" + joined(sample(3500), ",", func(line string) string { return `[1778594400.5,{"tag":"t",` + line[1:] + "]" }) + "]"
	expect.Equal(t, "the chunk is over a broker's default limit", len(chunk) > 2<<20, true)
	connection, err := net.Dial("tcp", strings.TrimPrefix(in.broker.URL, "nats://"))
	expect.OK(t, err)
	defer connection.Close()
	fmt.Fprintf(connection, "CONNECT {\"verbose\":false,\"pedantic\":false,\"ssl_required\":false,\"name\":\"fluent-bit\"}\r\nPUB auditsift.raw.Prod.eu %d\r\n%s\r\n", len(chunk), chunk)
	expect.Eventually(t, "the chunk is stored", func() bool { return in.stored("Prod.eu").Requests == 3500 })
}

func TestVectorOnTheRawSubject(t *testing.T) {
	in := startIntake(t)
	in.broker.Run(config.Config{}, ingest.Service)
	events := lines(eachLine(sample(200), func(line string) string { return `{"message":` + quoted(line) + `,"source_type":"file"}` }))
	for _, event := range events {
		expect.OK(t, in.broker.Bus.Conn.Publish("auditsift.raw.core", []byte(event)))
	}
	expect.Eventually(t, "replicas have stored each once", func() bool { return in.stored("core").Requests == 200 })

	// With its jetstream option it waits for an acknowledgement, and resends without one.
	for i, event := range []string{events[0], events[0], events[1]} {
		_, err := in.broker.Bus.JetStream.Publish(t.Context(), "auditsift.raw.acked", []byte(event))
		expect.OK(t, err)
		expect.Equal(t, "stored when acknowledged", in.stored("acked").Requests, int64(max(1, i)))
	}
}
