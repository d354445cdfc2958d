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
	"strconv"
	"strings"
)

func trimmed(output []byte) (string, error) { return strings.TrimSpace(string(output)), nil }

// duckdb is given only the two columns that the question needs, and both cores.
func duckdb(path string) []string {
	return []string{"duckdb", "-noheader", "-list", "-separator", " ", "-c", `SET threads = 2;
		SELECT count(*), "user".username FROM read_json('` + strings.ReplaceAll(path, "'", "''") + `', format = 'newline_delimited',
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

// scanned is a report's findings, with the count of the one that jq counts too.
func scanned(output []byte) (string, error) {
	var report struct {
		Findings []struct {
			Detector, Component string
			Count               int
		}
	}
	var found []string
	err := json.Unmarshal(output, &report)
	for _, f := range report.Findings {
		if found = append(found, f.Detector); f.Detector == "create-conflict-loop" {
			found = append(found, strconv.Itoa(f.Count))
		}
	}
	return strings.Join(slices.Sorted(slices.Values(found)), " "), err
}

// compare races auditsift and its peers on one file. DuckDB and jq say what is right.
func compare(ctx context.Context, o options, file logFile, zipped bool) error {
	path, conflicts := file.path, `jq -c 'select(.responseStatus.code == 409) | 1' "$0" | wc -l`
	floor := &contestant{name: "`wc -l`", command: []string{"sh", "-c", `wc -l < "$0"`, path}, answer: trimmed, want: fmt.Sprint(file.events)}
	if zipped {
		path, conflicts = path+".gz", `gzip -dc "$0" | jq -c 'select(.responseStatus.code == 409) | 1' | wc -l`
		floor.name, floor.command = "`gzip -dc` into `wc -l`", []string{"sh", "-c", `gzip -dc "$0" | wc -l`, path}
	}
	filter := &contestant{name: "jq, one filter", command: []string{"sh", "-c", conflicts, path}, answer: trimmed}
	grouping := &contestant{name: "DuckDB, one group-by", command: duckdb(path), answer: ranking}
	for _, peer := range []*contestant{filter, grouping} {
		first, err := runCommand(exec.CommandContext(ctx, peer.command[0], peer.command[1:]...))
		if err != nil {
			return err
		}
		if peer.want, err = peer.answer(first.output); err != nil {
			return fmt.Errorf("%s: %w", peer.name, err)
		}
		// jq is slow enough that its first run, from the page cache like all others, is one of its turns.
		if peer == filter {
			peer.seconds, peer.megabytes = []float64{first.seconds}, []float64{first.megabytes}
		}
	}
	all := []*contestant{
		floor, grouping,
		{name: "`query -otop --by=user`", command: []string{o.auditsift, "query", "-f", path, "-otop=1000", "--by=user"}, answer: ranking, want: grouping.want},
		{
			name: "`scan`, all detectors", command: []string{o.auditsift, "scan", "-o", "json", path}, answer: scanned,
			want: strings.Join(append([]string{filter.want}, slices.Sorted(maps.Keys(faults))...), " "),
		},
	}
	if err := race(ctx, o.jqRounds-1, append(all, filter)); err != nil {
		return err
	}
	if err := race(ctx, o.rounds-o.jqRounds+1, all); err != nil {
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
		events := func(output []byte) (string, error) {
			var report struct{ Input struct{ Events int64 } }
			err := json.Unmarshal(output, &report)
			return fmt.Sprint(report.Input.Events), err
		}
		each := &contestant{name: fmt.Sprint(file.bytes/1e6, " MB"), command: []string{o.auditsift, "scan", "-o", "json", file.path}, answer: events, want: fmt.Sprint(file.events)}
		if err := race(ctx, o.rounds, []*contestant{each}); err != nil {
			return err
		}
		fmt.Println(each.row())
	}
	return nil
}
