package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/auditsift/auditsift/internal/wire/client"
)

// choice is the value of a flag that accepts only the words in allowed. It implements pflag.Value.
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

// outputFlag adds --output, which accepts text (the default), json and any extra formats.
func outputFlag(cmd *cobra.Command, extra ...string) *choice {
	format := &choice{value: textFormat, allowed: append([]string{textFormat, jsonFormat}, extra...)}
	cmd.Flags().VarP(format, "output", "o", "output format")
	return format
}

// defaultListen is the HTTP address that serve listens on, and that the client commands call.
const defaultListen = "127.0.0.1:8080"

// serverFlag adds --server and the credential flags, and returns the API client that they configure.
func serverFlag(cmd *cobra.Command) *client.Client {
	server := clientFlags(cmd)
	cmd.Flags().StringVar(&server.Address, "server", "http://"+defaultListen, "`URL` of auditsift serve or notify")
	return server
}

// clientFlags adds the credential flags, and returns an API client that has no address yet.
func clientFlags(cmd *cobra.Command) *client.Client {
	server := new(client.Client)
	cmd.Flags().StringVar(&server.TokenFile, "token-file", "", "`FILE` whose first line is a token for the API")
	cmd.Flags().StringVar(&server.CA, "ca", "", "PEM `FILE` with the authority that signed the server's certificate")
	return server
}

// filterFlags adds the flags that narrow a list of findings or problems.
func filterFlags(cmd *cobra.Command) *client.Filter {
	filter := new(client.Filter)
	cmd.Flags().StringVar(&filter.Cluster, "cluster", "", "only this cluster")
	cmd.Flags().StringVar(&filter.Detector, "detector", "", "only this detector")
	return filter
}

// needArgs requires exactly count arguments, none of them empty. The error names what is needed.
func needArgs(what string, count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count || slices.Contains(args, "") {
			return fmt.Errorf("%s needs %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

// needPaths requires at least one argument.
func needPaths(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return fmt.Errorf("%s needs a file, folder, archive or URL, or - for standard input", cmd.Name())
	}
	return nil
}
