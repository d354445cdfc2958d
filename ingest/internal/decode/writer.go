package decode

import (
	"bytes"
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/auditsift/auditsift/internal/audit"
)

// writer is who wrote a log line. Any field can be empty.
type writer struct {
	namespace, pod, container, node string
	// program is the component, where that does not follow from the pod.
	program string
}

const (
	label     = `[a-z0-9][a-z0-9-]*`
	subdomain = `[a-z0-9][a-z0-9.-]*`
	inPath    = `(?:^|[/!])`
	// generated is the alphabet of the suffixes that Kubernetes makes up.
	generated = `[bcdfghjklmnpqrstvwxz2456789]`
)

// podLogPaths are where collectors put a container's log. The first that matches decides.
var podLogPaths = []*regexp.Regexp{
	// A must-gather, and oc adm inspect.
	regexp.MustCompile(inPath + `namespaces/(?P<namespace>` + label + `)/pods/(?P<pod>` + subdomain + `)/(?P<container>` + label + `)/`),
	// A node's /var/log/pods and /var/log/containers.
	regexp.MustCompile(inPath + `(?P<namespace>` + label + `)_(?P<pod>` + subdomain + `)_[0-9a-f-]{32,36}/(?P<container>` + label + `)/\d+\.log`),
	regexp.MustCompile(inPath + `(?P<pod>` + subdomain + `)_(?P<namespace>` + label + `)_(?P<container>` + label + `)-[0-9a-f]{64}\.log`),
	// A CI job's gathered pod logs.
	regexp.MustCompile(inPath + `pods/(?P<namespace>` + label + `)_(?P<pod>` + subdomain + `)_(?P<container>` + label + `)(?:_previous)?\.log`),
	// kubectl cluster-info dump, which names the container inside the file.
	regexp.MustCompile(inPath + `(?P<namespace>` + label + `)/(?P<pod>` + subdomain + `)/logs\.txt$`),
	// The support bundles of Troubleshoot, Rancher and others.
	regexp.MustCompile(inPath + `(?:pods/logs|pod-?logs|logs|pods)/(?P<namespace>` + label + `)/(?P<pod>` + label + `-(?:[a-z0-9]{5}|\d+))/(?P<container>` + label + `?)(?:[-.]previous)?\.log(?:\.\d+)?$`),
	regexp.MustCompile(inPath + `pods/logs/(?P<namespace>` + label + `)/(?P<pod>` + subdomain + `)/(?P<container>` + label + `?)(?:-previous)?\.log$`),
	// Rancher's collector joins the namespace and the pod with a dash. It reads only system namespaces.
	regexp.MustCompile(inPath + `podlogs/(?P<namespace>` + label + `?-system|cattle-[a-z]+|fleet-[a-z]+|ingress-nginx|cert-manager|tigera-operator)-(?P<pod>` + subdomain + `?)(?:-previous)?$`),
	// A sosreport names each file for the command that wrote it.
	regexp.MustCompile(`_(?:--namespace|-n)[_.](?P<namespace>` + label + `)_logs_(?P<pod>` + subdomain + `)(?:_-c_(?P<container>` + label + `))?(?:_-[\w.-]*)?$`),
	// Any folder that is named like a Deployment's or a DaemonSet's pod.
	regexp.MustCompile(inPath + `(?P<pod>` + label + `-(?:` + generated + `{8,10}-[a-z0-9]{5}|` + generated + `{5}))/(?P<container>` + label + `?)(?:[-.]previous)?\.(?:log|txt)$`),
}

// unnamedProgram is the component of a log that nothing names.
const unnamedProgram = "unknown"

// writerOf reads a file's path. Failing a pod, the file's own name stands for the program.
func writerOf(source string) writer {
	source = filepath.ToSlash(SourceName(source))
	for _, pattern := range podLogPaths {
		match := pattern.FindStringSubmatch(source)
		if match == nil {
			continue
		}
		group := func(name string) string {
			if index := pattern.SubexpIndex(name); index >= 0 {
				return match[index]
			}
			return ""
		}
		return writer{namespace: group("namespace"), pod: group("pod"), container: group("container")}
	}
	stem, _, _ := strings.Cut(strings.TrimLeft(path.Base(strings.ReplaceAll(source, "!", "/")), "."), ".")
	stem = strings.TrimRight(audit.WorkloadOfPod(stem, "", ""), "0123456789_-")
	if slices.Contains([]string{"", "stdin", "current", "previous", "log", "logs", "output"}, stem) {
		stem = unnamedProgram
	}
	return writer{program: stem}
}

func (d *Decoder) podWriter(namespace, pod, container, node string) writer {
	return writer{namespace: d.intern(namespace), pod: d.intern(pod), container: d.intern(container), node: d.intern(node)}
}

// writerIn reads a shipper's or a cloud's metadata. It returns the current writer if there is none.
func (d *Decoder) writerIn(record fields) writer {
	if pod := record.child("kubernetes"); pod.text("pod_name") != "" {
		node := cmp.Or(pod.firstText("host", "pod_node_name"), record.text("hostname"))
		return d.podWriter(pod.firstText("namespace_name", "pod_namespace"), pod.text("pod_name"), pod.text("container_name"), node)
	}
	if labels := record.child("resource").child("labels"); labels.text("pod_name") != "" {
		return d.podWriter(labels.text("namespace_name"), labels.text("pod_name"), labels.text("container_name"), "")
	}
	if program := record.firstText("SYSLOG_IDENTIFIER", "_COMM"); program != "" {
		return d.journalWriter(program, record.text("_HOSTNAME"))
	}
	// EKS names a stream for the program that writes it.
	if stream := eksLogStream.FindStringSubmatch(record.firstText("logStreamName", "logStream", "@logStream")); stream != nil {
		return writer{program: d.intern(stream[1]), node: d.intern(stream[2])}
	}
	if file := record.firstText("file", "path"); strings.HasPrefix(file, "/var/log/") {
		return d.fileWriter(file)
	}
	return d.writer
}

// fileWriter is the writer of a file that a shipper has read, if that is a pod's.
func (d *Decoder) fileWriter(file string) writer {
	if file != d.shippedFile {
		d.shippedFile = strings.Clone(file)
		d.shippedFileWriter = writerOf(d.shippedFile)
	}
	if d.shippedFileWriter.pod == "" {
		return d.writer
	}
	return d.shippedFileWriter
}

var eksLogStream = regexp.MustCompile(`^([a-z-]+)-([0-9a-f]{32})$`)

var kubectlPrefix = regexp.MustCompile(`^\[pod/([^/\] ]+)/([^/\] ]+)\] `)

// cutKubectlPrefix reads what kubectl logs --prefix puts before a line, and sets the writer.
func (d *Decoder) cutKubectlPrefix(line []byte) []byte {
	if !bytes.HasPrefix(line, []byte("[pod/")) {
		return line
	}
	prefix := kubectlPrefix.FindSubmatch(line)
	if prefix == nil {
		return line
	}
	d.writer = d.podWriter(d.writer.namespace, string(prefix[1]), string(prefix[2]), "")
	return line[len(prefix[0]):]
}

var (
	sectionStart = regexp.MustCompile(`^==== START logs for container (\S+) of pod ([^/ ]+)/(\S+) ====`)
	sectionEnd   = []byte("==== END logs for ")
	// journalNotice is journalctl's own remark among the lines.
	journalNotice = regexp.MustCompile(`^-- (?:Logs begin|Journal begins|No entries|Boot |Reboot|cursor: )`)
)

// sectionMarker reports whether a line is one that a tool puts between logs. Those of
// kubectl cluster-info dump set the writer.
func (d *Decoder) sectionMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("==== ")) {
		return bytes.HasPrefix(line, []byte("-- ")) && journalNotice.Match(line)
	}
	start := sectionStart.FindSubmatch(line)
	if start == nil && !bytes.HasPrefix(line, sectionEnd) {
		return false
	}
	d.finishEntry()
	d.writer, d.latestMicros = writer{program: unnamedProgram}, 0
	if start != nil {
		d.writer = d.podWriter(string(start[2]), string(start[3]), string(start[1]), "")
	}
	return true
}
