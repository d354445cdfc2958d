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
func duckdb(path string) []string {
	return []string{"duckdb", "-noheader", "-list", "-separator", " ", "-c", `SELECT count(*), "user".username FROM read_json('` + strings.ReplaceAll(path, "'", "''") + `', format = 'newline_delimited',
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
func scanOf(o options, name, path string, file logFile) *contestant {
	want := []string{fmt.Sprint(file.events)}
	for _, detector := range slices.Sorted(maps.Keys(faults)) {
		want = append(want, fmt.Sprint(detector, "=", file.source.planted(detector)))
	}
	return &contestant{name: name, command: []string{o.auditsift, "scan", "-o", "json", path}, answer: scanned, want: strings.Join(want, " ")}
}

// compare races auditsift and its peers on one file. The generator says what is right, and DuckDB how users rank.
func compare(ctx context.Context, o options, file logFile, zipped bool) error {
	path, conflicts := file.path, `jq -c 'select(.responseStatus.code == 409) | 1' "$0" | wc -l`
	floor := &contestant{name: "`wc -l`", command: []string{"sh", "-c", `wc -l < "$0"`, path}, answer: trimmed, want: fmt.Sprint(file.events)}
	if zipped {
		path, conflicts = path+".gz", `gzip -dc "$0" | jq -c 'select(.responseStatus.code == 409) | 1' | wc -l`
		floor.name, floor.command = "`gzip -dc` into `wc -l`", []string{"sh", "-c", `gzip -dc "$0" | wc -l`, path}
	}
	filter := &contestant{name: "jq, one filter", command: []string{"sh", "-c", conflicts, path}, answer: trimmed, want: fmt.Sprint(file.source.planted("create-conflict-loop"))}
	grouping := &contestant{name: "DuckDB, one group-by", command: duckdb(path), answer: ranking}
	first, err := runCommand(exec.CommandContext(ctx, grouping.command[0], grouping.command[1:]...))
	if err == nil {
		grouping.want, err = ranking(first.output)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", grouping.name, err)
	}
	all := []*contestant{
		floor, grouping,
		{name: "`query -otop --by=user`", command: []string{o.auditsift, "query", "-f", path, "-otop=1000", "--by=user"}, answer: ranking, want: grouping.want},
		scanOf(o, "`scan`, all detectors", path, file),
	}
	if err := race(ctx, o.jqRounds, append(all, filter)); err != nil {
		return err
	}
	if err := race(ctx, o.rounds-o.jqRounds, all); err != nil {
		return err
	}
	fmt.Printf("\n%s: %.0f MB, %d events\n\n| | median, s | range, s | peak MB |\n|---|---|---|---|\n", filepath.Base(path), float64(file.bytes)/1e6, file.events)
	for _, each := range append(all, filter) {
		fmt.Println(each.row())
	}
	return nil
}

// scale scans a tenth of the size and then all of it.
func scale(ctx context.Context, o options, whole logFile) error {
	tenth, err := generate(filepath.Join(o.folder, "tenth.log"), o.seed, false, whole.bytes/10)
	if err != nil {
		return err
	}
	fmt.Print("\n| `scan` of | median, s | range, s | peak MB |\n|---|---|---|---|\n")
	for _, file := range []logFile{tenth, whole} {
		each := scanOf(o, fmt.Sprint(file.bytes/1e6, " MB"), file.path, file)
		if err := race(ctx, o.rounds, []*contestant{each}); err != nil {
			return err
		}
		fmt.Println(each.row())
	}
	return nil
}
