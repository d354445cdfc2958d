package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/auditsift/auditsift/internal/synth"
)

// TestMain puts this binary on PATH as auditsift, so that tests run real processes.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"auditsift": main, "nats-server": natsServer})
}

// natsServer is the real server, with its own flags.
func natsServer() {
	options, err := server.ConfigureOptions(flag.NewFlagSet("nats-server", flag.ExitOnError), os.Args[1:], nil, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	running, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	running.ConfigureLogger()
	running.Start()
	running.WaitForShutdown()
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			// The race detector otherwise sleeps for a second at each exit.
			env.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"loop": appendLoop,
			// exits STATUS ARG... runs auditsift. Status 2 must come with one line of
			// error and no output.
			"exits": func(script *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](script.Exec("auditsift", args[1:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					script.Fatalf("exit status %d, want %s", status, args[0])
				}
				if status == 2 && (script.ReadFile("stdout") != "" || !oneLine.MatchString(script.ReadFile("stderr"))) {
					script.Fatalf("want one line of error and no output")
				}
			},
		},
	})
}

// appendLoop is: loop FILE EVERY COUNT USER VERB RESOURCE NAME CODE.
func appendLoop(script *testscript.TestScript, _ bool, args []string) {
	every, everyErr := time.ParseDuration(args[1])
	count, countErr := strconv.Atoi(args[2])
	code, codeErr := strconv.Atoi(args[7])
	file, err := os.OpenFile(script.MkAbs(args[0]), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	script.Check(errors.Join(everyErr, countErr, codeErr, err))
	call := synth.Call{User: args[3], Verb: args[4], Resource: args[5], Namespace: "shop", Name: args[6], Code: code}
	_, err = file.WriteString(new(synth.Log).Repeat(0, every, count, call).String())
	script.Check(errors.Join(err, file.Close()))
}

var oneLine = regexp.MustCompile(`^auditsift: .+\n$`)
