package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/auditsift/auditsift/internal/report"
	"github.com/auditsift/auditsift/internal/wire"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

func muteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mute [ID]",
		Short: "Keep a problem, or all that match, from being filed or reported on for a while",
		Args:  cobra.MaximumNArgs(1),
		Example: "  auditsift mute 56b239682b39a5e5 --for 14d --reason 'fixed in the next release'\n" +
			"  auditsift mute --cluster 'ci-*' --until 2027-01-31 --reason 'load tests'\n  auditsift mute list",
	}
	server := serverFlag(cmd)
	mute := new(auditsiftv1.Mute)
	cmd.Flags().StringVar(&mute.Detector, "detector", "", "only this detector; * is any text")
	cmd.Flags().StringVar(&mute.Component, "component", "", "only this component; * is any text")
	cmd.Flags().StringVar(&mute.Cluster, "cluster", "", "only this cluster; * is any text")
	cmd.Flags().StringVar(&mute.Reason, "reason", "", "why, for whoever sees the mute")
	length := cmd.Flags().String("for", "", "how long, such as 12h or 7d")
	until := cmd.Flags().String("until", "", "a date, or a time in RFC 3339")
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if len(ids) > 0 {
			mute.Problem = ids[0]
		}
		expires, err := muteExpiry(*length, *until)
		if err != nil {
			return err
		}
		mute.Expires = timestamppb.New(expires)
		stored, err := server.Mute(cmd.Context(), mute)
		if err != nil {
			return err
		}
		return showMutes(cmd, []*auditsiftv1.Mute{stored})
	}
	cmd.AddCommand(muteListCommand(), muteRemoveCommand())
	return cmd
}

// muteExpiry returns when a mute ends, from the values of --for and --until. Exactly one must be set.
func muteExpiry(length, until string) (time.Time, error) {
	if (length == "") == (until == "") {
		return time.Time{}, errors.New("a mute needs one of --for and --until, and a --reason; auditsift mute list shows those in force")
	}
	if until != "" {
		for _, layout := range []string{time.DateOnly, time.RFC3339} {
			if at, err := time.Parse(layout, until); err == nil {
				return at, nil
			}
		}
		return time.Time{}, fmt.Errorf("--until must be a date such as 2027-01-31, or a time in RFC 3339, not %q", until)
	}
	duration, err := parseDurationOrDays(length)
	if err != nil || duration <= 0 {
		return time.Time{}, fmt.Errorf("--for must be a duration such as 12h or 7d, not %q", length)
	}
	return time.Now().Add(duration), nil
}

// parseDurationOrDays accepts a Go duration, or a whole number of days such as "7d".
func parseDurationOrDays(value string) (time.Duration, error) {
	number, isDays := strings.CutSuffix(value, "d")
	if !isDays {
		return time.ParseDuration(value)
	}
	// Sixteen bits allow up to 32,767 days, which a time.Duration can hold.
	days, err := strconv.ParseInt(number, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

func muteListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the mutes in force",
		Args:  cobra.NoArgs,
	}
	server := serverFlag(cmd)
	format := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		mutes, err := server.Mutes(cmd.Context())
		if err != nil {
			return err
		}
		if format.value == jsonFormat {
			return report.WriteJSON(cmd.OutOrStdout(), map[string]json.RawMessage{"mutes": wire.MarshalJSONList(mutes)})
		}
		return showMutes(cmd, mutes)
	}
	return cmd
}

func muteRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove MUTE",
		Short: "End a mute early",
		Args:  needArgs("a mute's id, from auditsift mute list", 1),
	}
	server := serverFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, ids []string) error { return server.Unmute(cmd.Context(), ids[0]) }
	return cmd
}

func showMutes(cmd *cobra.Command, mutes []*auditsiftv1.Mute) error {
	page := newText()
	page.Mutes(mutes)
	return page.Flush(cmd.OutOrStdout())
}
