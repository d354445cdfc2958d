package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/ingest"
	"github.com/auditsift/auditsift/internal/wire"
	"github.com/auditsift/auditsift/internal/wire/client"
	"github.com/auditsift/auditsift/proto/subject"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errors.New("it must be one of " + strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

const (
	textFormat     = "text"
	jsonFormat     = "json"
	markdownFormat = "markdown"
	junitFormat    = "junit"
	htmlFormat     = "html"
)

func outputFlag(cmd *cobra.Command, more ...string) *choice {
	format := &choice{textFormat, append([]string{textFormat, jsonFormat}, more...)}
	cmd.Flags().VarP(format, "output", "o", "output format")
	return format
}

const defaultListen = "127.0.0.1:8080"

func serverFlag(cmd *cobra.Command) *client.Client {
	server := clientFlags(cmd)
	cmd.Flags().StringVar(&server.Address, "server", "http://"+defaultListen, "`URL` of auditsift serve or notify")
	return server
}

func clientFlags(cmd *cobra.Command) *client.Client {
	server := new(client.Client)
	cmd.Flags().StringVar(&server.TokenFile, "token-file", "", "`FILE` whose first line is a token for the API")
	cmd.Flags().StringVar(&server.CA, "ca", "", "PEM `FILE` with the authority that signed the server's certificate")
	return server
}

func serverFlags(cmd *cobra.Command) (*client.Client, *client.Filter) {
	server, filter := serverFlag(cmd), new(client.Filter)
	cmd.Flags().StringVar(&filter.Cluster, "cluster", "", "only this cluster")
	cmd.Flags().StringVar(&filter.Detector, "detector", "", "only this detector")
	return server, filter
}

// origin is the flags that say which cluster some logs are from.
type origin struct {
	cluster string
	fleet   bool
	labels  []string
}

func originFlags(cmd *cobra.Command) *origin {
	from := new(origin)
	cmd.Flags().StringVar(&from.cluster, "cluster", "", "`NAME` of the cluster that all the logs are from (default: what they say)")
	cmd.Flags().BoolVar(&from.fleet, "fleet", false, "take each entry of a folder to be a cluster of that name")
	cmd.Flags().StringSliceVar(&from.labels, "label", nil, "a label for the cluster, as `KEY=VALUE`; can be repeated")
	return from
}

func (o *origin) options(cmd *cobra.Command, shared *settings) (ingest.Options, error) {
	if o.cluster != "" && o.fleet {
		return ingest.Options{}, errors.New("--cluster names one cluster and --fleet several; give only one of them")
	}
	if err := subject.CheckCluster(o.cluster); err != nil && o.cluster != "" {
		return ingest.Options{}, fmt.Errorf("--cluster: %w", err)
	}
	labels, err := wire.ParseLabels(o.labels)
	return ingest.Options{Config: shared.Ingest, Cluster: o.cluster, Fleet: o.fleet, Labels: labels, Stdin: cmd.InOrStdin()}, err
}

// read reads the paths, with a progress bar on a terminal.
func (o *origin) read(cmd *cobra.Command, shared *settings, paths []string) (*ingest.Recording, error) {
	options, err := o.options(cmd, shared)
	if err != nil {
		return nil, err
	}
	progress, finish := progressBar()
	defer finish()
	options.Progress = progress
	return ingest.Read(cmd.Context(), paths, options)
}

func needPaths(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("%s needs a file, folder, archive or URL, or - for standard input", cmd.Name())
	}
	return nil
}
