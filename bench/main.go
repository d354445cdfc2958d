// Command bench measures auditsift beside jq and DuckDB on generated logs, and
// serve under a generated fleet. It prints Markdown.
//
// Start at runPart, which lists the measurements. compare.go times commands on log
// files, and throughput.go and delay.go measure a running server. traffic.go describes
// the generated requests, and record.go and template.go turn them into audit records.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// options holds the command-line flags, which main describes.
type options struct {
	auditsift string
	folder    string
	seed      uint64

	// These apply to the measurements on log files.
	megabytes int64
	rounds    int
	jqRounds  int

	// These apply to the measurements of serve.
	clusters int
	minutes  int
	servers  int
	pace     float64
	rate     float64
}

func main() {
	var o options
	flag.StringVar(&o.auditsift, "auditsift", "bin/auditsift", "the `binary` to measure")
	flag.StringVar(&o.folder, "keep", "", "keep the logs in this `folder`")
	flag.Uint64Var(&o.seed, "seed", 1, "which traffic")
	flag.Int64Var(&o.megabytes, "size", 1000, "of each log, in MB")
	flag.IntVar(&o.rounds, "rounds", 7, "runs of each command")
	flag.IntVar(&o.jqRounds, "jq-rounds", 3, "runs of jq and of the part scale, at most -rounds")
	flag.IntVar(&o.clusters, "clusters", 1000, "in the fleet")
	flag.IntVar(&o.minutes, "minutes", 60, "of event time for the fleet")
	flag.IntVar(&o.servers, "servers", 1, "API servers in each of the fleet's clusters, which post apart")
	flag.Float64Var(&o.pace, "pace", 0.02, "each of the fleet's clusters, as a share of the one in the logs")
	flag.Float64Var(&o.rate, "rate", 20000, "events a second, for the part delay")
	parts := flag.String("parts", "plain,gzip,bodies,split,scale,serve",
		"what to measure; also generate, and throughput and delay, which make up serve")
	flag.Parse()
	if err := run(context.Background(), o, strings.Split(*parts, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, parts []string) error {
	if o.jqRounds < 1 || o.jqRounds > o.rounds || o.megabytes < 100 {
		return errors.New("-jq-rounds must be from 1 to -rounds, and -size at least 100 for the faults to show")
	}
	if o.clusters < 1 || o.servers < 1 || o.pace <= 0 {
		return errors.New("-clusters, -servers and -pace must be positive")
	}
	for _, part := range parts {
		err := runPart(ctx, o, part)
		if errors.Is(err, exec.ErrNotFound) {
			return fmt.Errorf("%w; conda-forge has jq and duckdb-cli", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// runPart takes one measurement. Its files go in a temporary folder unless -keep names one.
func runPart(ctx context.Context, o options, part string) (err error) {
	if o.folder == "" {
		o.folder, err = os.MkdirTemp("", "auditsift-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(o.folder)
	} else if err := os.MkdirAll(o.folder, 0o750); err != nil {
		return err
	}
	size := o.megabytes * 1e6
	logs := map[string]logSpec{
		"plain":  {servers: 1, bytes: size},
		"gzip":   {servers: 1, bytes: size, zipped: true},
		"bodies": {servers: 1, bytes: size, bodies: true},
		"split":  {servers: 3, bytes: size},
	}
	if spec, isLog := logs[part]; isLog {
		return compare(ctx, o, part, spec)
	}
	switch part {
	case "generate":
		_, err = generate(filepath.Join(o.folder, "plain"), o.seed, logs["plain"])
	case "scale":
		err = scale(ctx, o, size/10, size, size*10)
	case "serve":
		err = serve(ctx, o)
	case "throughput":
		_, err = throughput(ctx, o)
	case "delay":
		err = delay(ctx, o, o.rate)
	default:
		err = fmt.Errorf("there is no part %q", part)
	}
	return err
}
