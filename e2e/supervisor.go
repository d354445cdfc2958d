package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

const (
	auditsift         = "auditsift"
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
	scheduler         = "kube-scheduler"
)

// locatePrograms returns each program's absolute path, by name.
func locatePrograms(auditsiftBinary string) (map[string]string, error) {
	binary, err := exec.LookPath(auditsiftBinary)
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return nil, fmt.Errorf("--auditsift: %w", err)
	}
	paths := map[string]string{auditsift: binary}
	var missing []string
	for _, name := range []string{etcd, apiServer, controllerManager, scheduler, "helm"} {
		paths[name], err = exec.LookPath(name)
		if err != nil {
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("not on PATH: %s; install conda-forge's packages etcd, kubernetes-server (1.34) and kubernetes-helm, and add their bin folder to PATH",
			strings.Join(missing, ", "))
	}
	return paths, nil
}

// supervisor runs the programs, and aborts the run if one of them exits.
type supervisor struct {
	folder workspace
	paths  map[string]string
	abort  context.CancelCauseFunc

	processes []*os.Process
	running   sync.WaitGroup
}

// start runs a program until ctx ends or killAll is called.
func (s *supervisor) start(ctx context.Context, name, memoryLimit string, args ...string) error {
	output, err := os.Create(s.folder.log(name))
	if err != nil {
		return err
	}
	defer output.Close()

	command := exec.CommandContext(ctx, s.paths[name], args...)
	command.Dir = string(s.folder)
	command.Stdout = output
	command.Stderr = output
	// An inherited proxy, kubeconfig or AUDITSIFT_ setting could point it elsewhere.
	command.Env = []string{"HOME=" + string(s.folder), "TMPDIR=" + string(s.folder), "GOMEMLIMIT=" + memoryLimit}
	command.SysProcAttr = dieWithParent()

	started := make(chan error)
	s.running.Go(func() {
		// Linux sends the parent-death signal when the starting thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		started <- err
		if err != nil {
			return
		}
		_ = command.Wait() // ProcessState says the same, and covers a clean exit too.
		s.abort(fmt.Errorf("%s ended early (%s)\n%s", name, command.ProcessState, s.folder.logTail(name)))
	})
	if err := <-started; err != nil {
		return fmt.Errorf("starting %s: %w", name, err)
	}
	s.processes = append(s.processes, command.Process)
	return nil
}

// killAll kills in starting order, so that the API server is gone before it can
// log its clients leaving. It may be called again.
func (s *supervisor) killAll() {
	for _, process := range s.processes {
		_ = process.Kill() // It fails only for a process that has already ended.
	}
	s.running.Wait()
}
