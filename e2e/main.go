// Command e2e proves auditsift against a real Kubernetes control plane. It
// commits faults through the API beside ordinary work, and passes only if
// auditsift finds those faults and nothing else.
//
//	go -C e2e run . --auditsift ../bin/auditsift --level bodies
//
// Relative paths start from the working directory, which -C makes this folder.
// The exit status is 1 for a failed verdict and 2 for a run that did not finish.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// auditLevel says how much of each request the API server logs.
type auditLevel string

const (
	levelBodies   auditLevel = "bodies"
	levelMetadata auditLevel = "metadata"
)

type options struct {
	auditsift    string
	level        auditLevel
	bodiesPolicy string
	helmFolder   string
	duration     time.Duration
	deadline     time.Duration
	recordFolder string
	keepFolder   string
}

var errVerdict = errors.New("the run failed; the report above says why")

func main() {
	opts, err := parseFlags()
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		err = run(ctx, opts)
		stop()
	}
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "e2e:", err)
	if errors.Is(err, errVerdict) {
		os.Exit(1)
	}
	os.Exit(2)
}

func parseFlags() (options, error) {
	var opts options
	flag.StringVar(&opts.auditsift, "auditsift", "", "the auditsift `binary` to test")
	flag.StringVar((*string)(&opts.level), "level", "", "what the API server logs: `bodies|metadata`")
	flag.StringVar(&opts.bodiesPolicy, "policy", "../deploy/apiserver/audit-policy.yaml", "the audit policy `file` for --level bodies")
	flag.StringVar(&opts.helmFolder, "helm", "../deploy/helm", "the `folder` of the chart and its examples")
	flag.DurationVar(&opts.duration, "duration", 45*time.Second, "how long the faults last, if the deadline leaves room")
	flag.DurationVar(&opts.deadline, "deadline", 75*time.Second, "when every program is killed, counted from the start")
	flag.StringVar(&opts.recordFolder, "record", "", "write the trimmed audit log and the planted faults to this `folder`")
	flag.StringVar(&opts.keepFolder, "keep", "", "copy every log to this `folder`")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case opts.auditsift == "":
		return opts, errors.New("give the binary to test with --auditsift")
	case opts.level != levelBodies && opts.level != levelMetadata:
		return opts, fmt.Errorf("--level is %q; give bodies or metadata", opts.level)
	case opts.duration <= 0 || opts.deadline <= 0:
		return opts, errors.New("--duration and --deadline must be above zero")
	}
	return opts, nil
}
