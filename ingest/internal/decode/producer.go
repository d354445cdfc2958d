package decode

import (
	"cmp"
	"regexp"
	"strings"
)

// producer is the container or the program that wrote a log line. Any field can be empty.
type producer struct {
	namespace, pod, container, node string
	// program is the component's name for a log that is not a pod's, such as the kubelet's.
	program string
}

// unnamedProgram is the component of a log whose producer is unknown.
const unnamedProgram = "unknown"

// podProducer returns the producer for a container. Its arguments can point into the read buffer.
func (d *Decoder) podProducer(namespace, pod, container, node string) producer {
	return producer{namespace: d.intern(namespace), pod: d.intern(pod), container: d.intern(container), node: d.intern(node)}
}

// producerFromMetadata returns the producer that a shipper or a cloud names in a JSON record.
// It returns the current producer if the record names none.
func (d *Decoder) producerFromMetadata(record fields) producer {
	// Fluent Bit, Fluentd and Vector.
	if pod := record.child("kubernetes"); pod.text("pod_name") != "" {
		node := cmp.Or(pod.firstText("host", "pod_node_name"), record.text("hostname"))
		return d.podProducer(pod.firstText("namespace_name", "pod_namespace"), pod.text("pod_name"), pod.text("container_name"), node)
	}
	// Cloud Logging.
	if labels := record.child("resource").child("labels"); labels.text("pod_name") != "" {
		return d.podProducer(labels.text("namespace_name"), labels.text("pod_name"), labels.text("container_name"), "")
	}
	// journalctl -o json.
	if program := record.firstText("SYSLOG_IDENTIFIER", "_COMM"); program != "" {
		return d.journalProducer(program, record.text("_HOSTNAME"))
	}
	// EKS names a stream for the program that writes it.
	if stream := eksLogStream.FindStringSubmatch(record.firstText("logStreamName", "logStream", "@logStream")); stream != nil {
		return producer{program: d.intern(stream[1]), node: d.intern(stream[2])}
	}
	if file := record.firstText("file", "path"); strings.HasPrefix(file, "/var/log/") {
		return d.shippedFileProducer(file)
	}
	return d.producer
}

// eksLogStream matches the name of a CloudWatch Logs stream of EKS: a program, and the id of its instance.
var eksLogStream = regexp.MustCompile(`^([a-z-]+)-([0-9a-f]{32})$`)

// shippedFileProducer returns the pod whose log file a shipper says that it has read. It returns the
// current producer if the file is not a pod's.
func (d *Decoder) shippedFileProducer(file string) producer {
	if file != d.lastShippedFile {
		d.lastShippedFile = strings.Clone(file)
		d.lastShippedProducer = producerFromPath(d.lastShippedFile)
	}
	if d.lastShippedProducer.pod == "" {
		return d.producer
	}
	return d.lastShippedProducer
}

// journalProducer returns the producer for a program that logs to a node's journal.
func (d *Decoder) journalProducer(program, host string) producer {
	// OpenShift starts the kubelet through these wrappers.
	if program == "hyperkube" || program == "kubenswrapper" {
		program = "kubelet"
	}
	return producer{program: d.intern(program), node: d.intern(host)}
}
