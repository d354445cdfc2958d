package main

// .ci/record-release copies this file into a released commit and runs it there, so
// the file uses no test helpers and imports only what the last release has.

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/proto/subject"
)

var writeSurface = flag.String("write-surface", "", "write the program's surface to this `file`; see .ci/record-release")

func TestReleasedSurface(t *testing.T) {
	current := surfaceOf(newRoot())
	if *writeSurface != "" {
		if err := os.WriteFile(*writeSurface, []byte(strings.Join(current, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, fact := range missingFacts(releasedLines(t, "surface.txt"), current) {
		t.Errorf("released, but now removed or changed: %s", fact)
	}
}

func TestSurfaceCheckFailsOnBreaksAndPassesAdditions(t *testing.T) {
	output := func(scan *cobra.Command) *pflag.Flag { return scan.Flags().Lookup("output") }
	cases := []struct {
		name   string
		change func(scan *cobra.Command)
		// missing is a fact that the check must report, or empty if the change is compatible.
		missing string
	}{
		{"a renamed command", func(scan *cobra.Command) { scan.Use = "inspect" }, "command auditsift scan"},
		{"a renamed flag", func(scan *cobra.Command) { output(scan).Name = "format" }, "flag auditsift scan --output type choice"},
		{"a lost shorthand", func(scan *cobra.Command) { output(scan).Shorthand = "" }, "flag auditsift scan --output shorthand -o"},
		{"another default", func(scan *cobra.Command) { output(scan).DefValue = "json" }, `flag auditsift scan --output default "text"`},
		{
			"another type",
			func(scan *cobra.Command) { scan.Flags().Lookup("details").Value = output(scan).Value },
			"flag auditsift scan --details type bool",
		},
		{
			"a lost choice",
			func(scan *cobra.Command) { output(scan).Value = scan.Flags().Lookup("fail-on").Value },
			"flag auditsift scan --output accepts junit",
		},
		{"a new flag", func(scan *cobra.Command) { scan.Flags().Bool("new", false, "") }, ""},
		{"a new shorthand", func(scan *cobra.Command) { scan.Flags().Lookup("details").Shorthand = "d" }, ""},
	}
	for _, each := range cases {
		t.Run(each.name, func(t *testing.T) {
			root := newRoot()
			scan, _, err := root.Find([]string{"scan"})
			if err != nil {
				t.Fatal(err)
			}
			each.change(scan)
			missing := missingFacts(surfaceOf(newRoot()), surfaceOf(root))
			if each.missing == "" && len(missing) > 0 {
				t.Errorf("an addition is reported as a break: %q", missing)
			}
			if each.missing != "" && !slices.Contains(missing, each.missing) {
				t.Errorf("%q is not among the reported breaks, %q", each.missing, missing)
			}
		})
	}
}

// releasedLines returns the lines of a file in .ci/released.
func releasedLines(t *testing.T, name string) []string {
	t.Helper()
	content, err := os.ReadFile("../../.ci/released/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

func missingFacts(released, current []string) []string {
	return slices.DeleteFunc(slices.Clone(released), func(fact string) bool { return slices.Contains(current, fact) })
}

// surfaceOf lists what scripts and config files rely on, as one fact on each line.
// A compatible change only adds lines.
func surfaceOf(root *cobra.Command) []string {
	facts := slices.Concat(commandFacts(root), configFacts("", reflect.TypeFor[config.Config]()), subjectFacts())
	slices.Sort(facts)
	return slices.Compact(facts)
}

func commandFacts(command *cobra.Command) []string {
	facts := []string{"command " + command.CommandPath()}
	addFlag := func(each *pflag.Flag) {
		for _, fact := range flagFacts(each) {
			facts = append(facts, fmt.Sprintf("flag %s --%s %s", command.CommandPath(), each.Name, fact))
		}
	}
	command.LocalFlags().VisitAll(addFlag)
	command.InheritedFlags().VisitAll(addFlag)
	for _, child := range command.Commands() {
		facts = append(facts, commandFacts(child)...)
	}
	return facts
}

func flagFacts(each *pflag.Flag) []string {
	facts := []string{fmt.Sprintf("default %q", each.DefValue)}
	if each.Shorthand != "" {
		facts = append(facts, "shorthand -"+each.Shorthand)
	}
	// A choice gives its words as its type, as in "text|json". Each word is a fact, so that more can be added.
	words := strings.Split(each.Value.Type(), "|")
	if len(words) == 1 {
		return append(facts, "type "+each.Value.Type())
	}
	for _, word := range words {
		facts = append(facts, "accepts "+word)
	}
	return append(facts, "type choice")
}

// configFacts lists the YAML keys under a path, as in "config .sinks[].jira.url".
func configFacts(path string, typ reflect.Type) []string {
	switch typ.Kind() {
	case reflect.Pointer:
		return configFacts(path, typ.Elem())
	case reflect.Slice:
		return configFacts(path+"[]", typ.Elem())
	case reflect.Map:
		return configFacts(path+".*", typ.Elem())
	case reflect.Struct:
		var facts []string
		for field := range typ.Fields() {
			key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			if option == "inline" {
				facts = append(facts, configFacts(path, field.Type)...)
			} else if key != "" && key != "-" {
				facts = append(facts, configFacts(path+"."+key, field.Type)...)
			}
		}
		if len(facts) > 0 {
			return facts
		}
		return []string{"config " + path}
	default:
		return []string{"config " + path}
	}
}

// subjectFacts lists the subjects that functions build. apidiff checks those that are constants.
func subjectFacts() []string {
	return []string{
		"subject of Prod.eu's events " + subject.Events("Prod.eu"),
		"subject of Prod.eu's write-loop findings " + subject.Findings("Prod.eu", "write-loop"),
		"subject of shard 7 " + subject.Shard(7),
	}
}
