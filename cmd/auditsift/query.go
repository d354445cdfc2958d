package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/query"
	"github.com/auditsift/auditsift/internal/text"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func queryCommand(shared *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query -f PATH...",
		Short: "Filter, count and rank requests, with the flags of oc dev_tool audit",
		Long: "Filter, count and rank requests, with the flags of oc dev_tool audit.\n\n" +
			"All flags must hold, and one of each flag's values. A trailing * makes a prefix, and a leading - excludes.",
		Example: "  auditsift query -f must-gather/ --failed-only -otop --by=resource\n" +
			"  auditsift query -f audit.log --verb=create --resource='*.*' --resource='-subjectaccessreviews.*'\n" +
			`  auditsift query -f audit.log --where 'verb == "list" && latency > duration("1s")' -o csv`,
	}
	var options query.Options
	flags := cmd.Flags()
	files := flags.StringSliceP("filename", "f", nil, "a file, folder, archive or URL, or - for standard input")
	flags.StringVarP(&options.Output, "output", "o", "", "wide, json, csv, top, top=N or stats (default: a row for each request)")
	flags.StringVar(&options.By, "by", "",
		"what top and csv count: user (top's default), verb, resource, httpstatus, namespace, agent or component")
	flags.StringSliceVar(&options.UIDs, "uid", nil, "audit IDs")
	flags.StringSliceVar(&options.Verbs, "verb", nil, "verbs")
	flags.StringSliceVar(&options.Users, "user", nil, "usernames")
	flags.StringSliceVar(&options.FieldManagers, "field-manager", nil, "values of the fieldManager parameter")
	flags.StringSliceVarP(&options.Namespaces, "namespace", "n", nil, "namespaces")
	flags.StringSliceVar(&options.Names, "name", nil, "object names")
	flags.StringSliceVar(&options.Resources, "resource", nil, "resource.group, with * on either side; no dot means the core group")
	flags.StringSliceVar(&options.Subresources, "subresource", nil, "subresources; -* means none")
	flags.StringSliceVar(&options.Codes, "http-status-code", nil, "status codes")
	flags.StringSliceVarP(&options.Stages, "stage", "s", []string{"ResponseComplete"}, "stages; empty means all")
	flags.BoolVar(&options.FailedOnly, "failed-only", false, "only status 300 and above")
	flags.StringVar(&options.Before, "before", "", "only requests received before this RFC 3339 `TIME`")
	flags.StringVar(&options.After, "after", "", "only requests received after this RFC 3339 `TIME`")
	flags.DurationVar(&options.Duration, "duration", 0, "only requests that took at most this long")
	podSecurity := &choice{allowed: []string{"pod", "all"}}
	flags.Var(podSecurity, "podsecurityviolations", "only Pod Security violations: by pods, or by any resource")
	flags.StringVar(&options.Where, "where", "", "a CEL `EXPRESSION` over the audit record's fields")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// A shell expands -f *.log into one value and several arguments.
		paths := slices.Concat(*files, args)
		if len(paths) == 0 {
			return errors.New("query needs -f with a file, folder, archive or URL, or - for standard input")
		}
		options.PodSecurity = podSecurity.value
		options.FoldNamespaces = shared.Components.FoldNamespaces
		return runQuery(cmd, options, paths)
	}
	return cmd
}

// runQuery prints the answer to standard output, and notes on skipped input to standard error.
func runQuery(cmd *cobra.Command, options query.Options, paths []string) error {
	q, err := query.New(options, cmd.OutOrStdout())
	if err != nil {
		return err
	}
	selection := &ingest.Selection{
		Keep:         q.Keep,
		Where:        q.Where,
		Visit:        q.Add,
		NeedsWhole:   q.NeedsWhole,
		IgnoresWhole: q.IgnoresWhole,
		Concurrent:   true,
	}
	if q.Counts() {
		selection.Summarize = q.Summarize
		selection.VisitSummary = q.AddSummary
	}
	if q.Streams && slices.Equal(paths, []string{"-"}) {
		// Standard input may be a live stream, so print each match as soon as it is read.
		selection.AsRead = true
		selection.Visit = func(event *auditsiftv1.Event, whole []byte) error {
			addErr := q.Add(event, whole)
			flushErr := q.Flush()
			return cmp.Or(addErr, flushErr)
		}
	}
	skipped, err := ingest.Select(cmd.Context(), paths, ingest.Options{Stdin: cmd.InOrStdin()}, selection)
	if err != nil {
		return err
	}
	notes, err := q.Finish()
	if failed := selection.Failures; failed.Count > 0 {
		notes = append(notes, fmt.Sprintf("--where failed on %s, which did not match; the first error: %v",
			text.Count(failed.Count, "record"), failed.First))
	}
	printNotes(cmd, slices.Concat(skipped, notes))
	return err
}
