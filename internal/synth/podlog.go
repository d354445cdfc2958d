package synth

import (
	"fmt"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// Level is the letter that a klog line starts with.
type Level byte

// The levels of a log line.
const (
	Info    Level = 'I'
	Warning Level = 'W'
	Error   Level = 'E'
	Fatal   Level = 'F'
)

// Print adds text as a container wrote it, with the runtime's time before each line.
func (l *Log) Print(offset time.Duration, text string) *Log {
	for each := range strings.SplitSeq(text, "\n") {
		l.Line(offset, l.At(offset).Format(runtimeTimeLayout)+" "+each)
	}
	return l
}

// Say adds a klog entry, which can have several lines.
func (l *Log) Say(offset time.Duration, level Level, message string) *Log {
	return l.Print(offset, fmt.Sprintf("%c%s       1 main.go:42] %s", level, l.At(offset).Format(klogTimeLayout), message))
}

// Keep adds the same klog entry at a steady pace, up to and including the offset until.
func (l *Log) Keep(from, until, every time.Duration, level Level, message string) *Log {
	for at := from; at <= until; at += every {
		l.Say(at, level, message)
	}
	return l
}

// BackOff logs an error as controller-runtime retries it: each pause is twice the last, from 5 ms to 1,000 s.
func (l *Log) BackOff(from, until time.Duration, message string) *Log {
	pause := 5 * time.Millisecond
	for at := from; at <= until; {
		l.Say(at, Error, message)
		at += pause
		pause = min(2*pause, 1000*time.Second)
	}
	return l
}

// ReconcileError returns the message with which controller-runtime logs a failure on an object, given as "namespace/name".
func ReconcileError(object, cause string) string {
	namespace, name, _ := strings.Cut(object, "/")
	return fmt.Sprintf(`"Reconciler error" err=%q controller="widget" namespace=%q name=%q`, cause, namespace, name)
}

// Klog adds an info line of a pod log, with the container runtime's time before it. The caller is "file.go:line".
func (l *Log) Klog(offset time.Duration, caller, message string) *Log {
	at := l.At(offset)
	return l.Line(offset, fmt.Sprintf("%s I%s       1 %s] %s", at.Format(runtimeTimeLayout), at.Format(klogTimeLayout), caller, message))
}

// Members returns the message with which the etcd operator logs its member list.
func Members(names ...string) string {
	var list strings.Builder
	for _, name := range names {
		fmt.Fprintf(&list, `ID:%d name:%q peerURLs:"https://%[2]s:2380" `, xxh3.HashString(name), name)
	}
	return "current members [" + list.String() + "]"
}
