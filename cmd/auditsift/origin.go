package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/proto/subject"
)

// logOrigin holds the flags that say which cluster the logs come from. If none is set,
// the cluster's name and labels are taken from the logs.
type logOrigin struct {
	cluster string
	fleet   bool
	labels  []string
}

func originFlags(cmd *cobra.Command) *logOrigin {
	from := new(logOrigin)
	cmd.Flags().StringVar(&from.cluster, "cluster", "", "`NAME` of the cluster that all the logs are from (default: what they say)")
	cmd.Flags().BoolVar(&from.fleet, "fleet", false, "take each entry of a folder to be a cluster of that name")
	cmd.Flags().StringSliceVar(&from.labels, "label", nil, "a label for the cluster, as `KEY=VALUE`; can be repeated")
	return from
}

// options checks the flags and returns the options for reading the logs.
func (o *logOrigin) options(cmd *cobra.Command, shared *settings) (ingest.Options, error) {
	if o.cluster != "" && o.fleet {
		return ingest.Options{}, errors.New("--cluster names one cluster and --fleet several; give only one of them")
	}
	if err := subject.CheckCluster(o.cluster); err != nil && o.cluster != "" {
		return ingest.Options{}, fmt.Errorf("--cluster: %w", err)
	}
	labels, err := wire.ParseLabels(o.labels)
	return ingest.Options{Config: shared.Ingest, Cluster: o.cluster, Fleet: o.fleet, Labels: labels, Stdin: cmd.InOrStdin()}, err
}

// read reads the logs at paths, with a progress bar on a terminal. The caller must close the recording.
func (o *logOrigin) read(cmd *cobra.Command, shared *settings, paths []string) (*ingest.Recording, error) {
	options, err := o.options(cmd, shared)
	if err != nil {
		return nil, err
	}
	progress, finish := progressBar()
	defer finish()
	options.Progress = progress
	return ingest.Read(cmd.Context(), paths, options)
}
