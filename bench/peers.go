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

// duckdb is given only the two columns that the question needs. Like auditsift, it takes every core.
func duckdb(paths []string) []string {
	var quoted []string
	for _, path := range paths {
		quoted = append(quoted, "'"+strings.ReplaceAll(path, "'", "''")+"'")
	}
	return []string{"duckdb", "-noheader", "-list", "-separator", " ", "-c", `SELECT count(*), "user".username FROM read_json([` + strings.Join(quoted, ", ") + `], format = 'newline_delimited',
			columns = {stage: 'VARCHAR', "user": 'STRUCT(username VARCHAR)'})
		WHERE stage = 'ResponseComplete' GROUP BY 2`}
}

var rankRow = regexp.MustCompile(`(?m)^(\d+)x? +(\S+)$`)

// ranking reads rows of a count and a user, in any order.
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

// scanned is how many events a report has read, and each finding's count.
func scanned(output []byte) (string, error) {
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

// scanOf must find what was planted in a file, and nothing else.
func scanOf(o options, name string, file logFile) *contestant {
	want := []string{fmt.Sprint(file.events)}
	for _, detector := range slices.Sorted(maps.Keys(faults)) {
		want = append(want, fmt.Sprint(detector, "=", file.source.planted(detector)))
	}
	return &contestant{name: name, command: append([]string{o.auditsift, "scan", "-o", "json"}, file.paths...), answer: scanned, want: strings.Join(want, " ")}
}

// compare races auditsift and its peers on one file. The generator says what is right, and DuckDB how users rank.
func compare(ctx context.Context, o options, name string, r recipe) error {
	file, err := generate(filepath.Join(o.folder, name), o.seed, r)
	if err != nil {
		return err
	}
	const conflicts = `jq -c 'select(.responseStatus.code == 409) | 1'`
	shell := func(script string) []string { return append([]string{"sh", "-c", script, "sh"}, file.paths...) }
	floor := &contestant{name: "`wc -l`", command: shell(`wc -l "$@" | awk 'END {print $1}'`), answer: trimmed, want: fmt.Sprint(file.events)}
	filter := &contestant{name: "jq, one filter", command: shell(conflicts + ` "$@" | wc -l`), answer: trimmed, want: fmt.Sprint(file.source.planted("create-conflict-loop"))}
	if r.zipped {
		floor.name, floor.command = "`gzip -dc` into `wc -l`", shell(`gzip -dc "$@" | wc -l`)
		filter.command = shell(`gzip -dc "$@" | ` + conflicts + ` | wc -l`)
	}
	grouping := &contestant{name: "DuckDB, one group-by", command: duckdb(file.paths), answer: ranking}
	first, err := runCommand(exec.CommandContext(ctx, grouping.command[0], grouping.command[1:]...))
	if err == nil {
		grouping.want, err = ranking(first.output)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", grouping.name, err)
	}
	all := []*contestant{
		floor, grouping,
		{name: "`query -otop --by=user`", command: append([]string{o.auditsift, "query", "-otop=1000", "--by=user", "-f"}, file.paths...), answer: ranking, want: grouping.want},
		scanOf(o, "`scan`, all detectors", file),
	}
	if err := race(ctx, o.jqRounds, append(all, filter)); err != nil {
		return err
	}
	if err := race(ctx, o.rounds-o.jqRounds, all); err != nil {
		return err
	}
	fmt.Printf("\n%s: %.0f MB, %d events\n\n| | median, s | range, s | peak MB |\n|---|---|---|---|\n", name, float64(file.bytes)/1e6, file.events)
	for _, each := range append(all, filter) {
		fmt.Println(each.row())
	}
	return nil
}

// scale scans logs of several sizes, in turns.
func scale(ctx context.Context, o options, sizes ...int64) error {
	var all []*contestant
	for _, size := range sizes {
		file, err := generate(filepath.Join(o.folder, fmt.Sprint("scale-", size)), o.seed, recipe{servers: 1, bytes: size})
		if err != nil {
			return err
		}
		all = append(all, scanOf(o, fmt.Sprint(size/1e6, " MB"), file))
	}
	if err := race(ctx, o.jqRounds, all); err != nil {
		return err
	}
	fmt.Print("\n| `scan` of | median, s | range, s | peak MB |\n|---|---|---|---|\n")
	for _, each := range all {
		fmt.Println(each.row())
	}
	return nil
}
