package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func trimmed(output []byte) (string, error) { return strings.TrimSpace(string(output)), nil }

// duckdbCommand returns a command that counts requests by user. For a fair comparison, DuckDB
// parses only the two columns that the question needs and, like auditsift, uses every core.
func duckdbCommand(paths []string) []string {
	var quoted []string
	for _, path := range paths {
		quoted = append(quoted, "'"+strings.ReplaceAll(path, "'", "''")+"'")
	}
	query := `SELECT count(*), "user".username
		FROM read_json([` + strings.Join(quoted, ", ") + `], format = 'newline_delimited',
			columns = {stage: 'VARCHAR', "user": 'STRUCT(username VARCHAR)'})
		WHERE stage = 'ResponseComplete' GROUP BY 2`
	return []string{"duckdb", "-noheader", "-list", "-separator", " ", "-c", query}
}

var rankRow = regexp.MustCompile(`(?m)^(\d+)x? +(\S+)$`)

// ranking reads rows that hold a count and a user, and sorts them so that two tools' outputs can be compared.
func ranking(output []byte) (string, error) {
	var rows []string
	for _, row := range rankRow.FindAllStringSubmatch(string(output), -1) {
		rows = append(rows, row[2]+" "+row[1])
	}
	if rows == nil {
		return "", errors.New("it has no rows")
	}
	return strings.Join(slices.Sorted(slices.Values(rows)), "\n"), nil
}

// scanSummary reduces a scan's JSON report to the number of events read and each finding's count.
func scanSummary(output []byte) (string, error) {
	var report struct {
		Input    struct{ Events int64 }
		Findings []struct {
			Detector string
			Count    int64
		}
	}
	err := json.Unmarshal(output, &report)
	found := []string{fmt.Sprint(report.Input.Events)}
	for _, f := range report.Findings {
		found = append(found, fmt.Sprint(f.Detector, "=", f.Count))
	}
	return strings.Join(slices.Sorted(slices.Values(found)), " "), err
}

// scanBenchmark returns a benchmark of scan, which must find the faults planted in the log and nothing else.
func scanBenchmark(o options, name string, file logFile) *benchmark {
	want := []string{fmt.Sprint(file.events)}
	for _, detector := range slices.Sorted(maps.Keys(faults)) {
		want = append(want, fmt.Sprint(detector, "=", file.source.planted(detector)))
	}
	return &benchmark{
		name:    name,
		command: append([]string{o.auditsift, "scan", "-o", "json"}, file.paths...),
		answer:  scanSummary,
		want:    strings.Join(want, " "),
	}
}

// shellCommand returns a command that runs a shell script with the paths as its arguments.
func shellCommand(script string, paths []string) []string {
	return append([]string{"sh", "-c", script, "sh"}, paths...)
}

// lineCountBenchmark only reads the log, which shows the least time that any tool could take.
func lineCountBenchmark(file logFile, zipped bool) *benchmark {
	name, script := "`wc -l`", `wc -l "$@" | awk 'END {print $1}'`
	if zipped {
		name, script = "`gzip -dc` into `wc -l`", `gzip -dc "$@" | wc -l`
	}
	return &benchmark{name: name, command: shellCommand(script, file.paths), answer: trimmed, want: fmt.Sprint(file.events)}
}

// jqBenchmark counts the conflicts, all of which belong to one planted fault.
func jqBenchmark(file logFile, zipped bool) *benchmark {
	const conflicts = `jq -c 'select(.responseStatus.code == 409) | 1'`
	script := conflicts + ` "$@" | wc -l`
	if zipped {
		script = `gzip -dc "$@" | ` + conflicts + ` | wc -l`
	}
	want := fmt.Sprint(file.source.planted("create-conflict-loop"))
	return &benchmark{name: "jq, one filter", command: shellCommand(script, file.paths), answer: trimmed, want: want}
}

// duckdbBenchmark runs DuckDB once, untimed, to learn the ranking of users that later runs must give.
func duckdbBenchmark(ctx context.Context, file logFile) (*benchmark, error) {
	const name = "DuckDB, one group-by"
	command := duckdbCommand(file.paths)
	first, err := runCommand(exec.CommandContext(ctx, command[0], command[1:]...))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	want, err := ranking(first.output)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &benchmark{name: name, command: command, answer: ranking, want: want}, nil
}

// compare times auditsift and the other tools on one generated log. The generator supplies
// the right answers, except for the ranking of users, on which auditsift must agree with DuckDB.
func compare(ctx context.Context, o options, name string, spec logSpec) error {
	file, err := generate(filepath.Join(o.folder, name), o.seed, spec)
	if err != nil {
		return err
	}
	duckdb, err := duckdbBenchmark(ctx, file)
	if err != nil {
		return err
	}
	query := &benchmark{
		name:    "`query -otop --by=user`",
		command: append([]string{o.auditsift, "query", "-otop=1000", "--by=user", "-f"}, file.paths...),
		answer:  ranking,
		want:    duckdb.want,
	}
	fast := []*benchmark{lineCountBenchmark(file, spec.zipped), duckdb, query, scanBenchmark(o, "`scan`, all detectors", file)}
	// jq is much slower than the rest, so it runs in only the first rounds.
	all := append(slices.Clone(fast), jqBenchmark(file, spec.zipped))
	if err := measure(ctx, o.jqRounds, all); err != nil {
		return err
	}
	if err := measure(ctx, o.rounds-o.jqRounds, fast); err != nil {
		return err
	}
	fmt.Printf("\n%s: %.0f MB, %d events\n\n", name, float64(file.bytes)/1e6, file.events)
	fmt.Print("| | median, s | range, s | peak MB |\n|---|---|---|---|\n")
	for _, each := range all {
		fmt.Println(each.row())
	}
	return nil
}

// scale times scan on logs of several sizes, given in bytes.
func scale(ctx context.Context, o options, sizes ...int64) error {
	var all []*benchmark
	for _, size := range sizes {
		file, err := generate(filepath.Join(o.folder, fmt.Sprint("scale-", size)), o.seed, logSpec{servers: 1, bytes: size})
		if err != nil {
			return err
		}
		all = append(all, scanBenchmark(o, fmt.Sprint(size/1e6, " MB"), file))
	}
	if err := measure(ctx, o.jqRounds, all); err != nil {
		return err
	}
	fmt.Print("\n| `scan` of | median, s | range, s | peak MB |\n|---|---|---|---|\n")
	for _, each := range all {
		fmt.Println(each.row())
	}
	return nil
}
