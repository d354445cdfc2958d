//go:build chaos

package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/testing/protocmp"

	"github.com/auditsift/auditsift/internal/bus"
	"github.com/auditsift/auditsift/internal/config"
	"github.com/auditsift/auditsift/internal/service/retry"
	"github.com/auditsift/auditsift/internal/synth"
	"github.com/auditsift/auditsift/internal/testkit/expect"
	"github.com/auditsift/auditsift/internal/testkit/fake"
	"github.com/auditsift/auditsift/internal/wire/client"
	auditsiftv1 "github.com/auditsift/auditsift/proto/auditsift/v1"
)

var (
	chaosFaults = flag.Int("faults", 32, "how many faults to make")
	chaosSeed   = flag.Uint64("seed", 1, "which faults")
)

// longerThanTheLease exceeds the six seconds after which a silent detector's shards are taken.
const longerThanTheLease = 8 * time.Second

// member is a process that comes back on the same addresses.
type member struct {
	*daemon
	name, program string
	args          []string
	address       string
}

func (m *member) start(t *testing.T) {
	t.Helper()
	m.daemon = spawn(t, m.program, m.args...)
}

func (m *member) awaitReady(t *testing.T) {
	t.Helper()
	path := map[bool]string{true: "/healthz", false: "/readyz"}[m.program == "nats-server"]
	expect.Eventually(t, m.name+" is ready", func() bool {
		response, err := http.Get("http://" + m.address + path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// freeAddresses holds each port until it has them all, so that none comes twice.
func freeAddresses(t *testing.T, count int) (addresses []string) {
	t.Helper()
	for range count {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		expect.OK(t, err)
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses
}

// startFleet returns three NATS servers, and then two each of ingest, detect and notify.
func startFleet(t *testing.T, settings string) (members []*member, brokers string) {
	t.Helper()
	free := freeAddresses(t, 15)
	clients, routes, monitors, listens := free[:3], free[3:6], free[6:9], free[9:]
	for i := range 3 {
		name := fmt.Sprint("nats-", i)
		members = append(members, &member{name: name, program: "nats-server", address: monitors[i], args: []string{"-c", save(t, "nats.conf", fmt.Sprintf(
			"server_name: %s\nlisten: %q\nhttp: %q\njetstream {store_dir: %q}\ncluster {name: chaos, listen: %q, routes: [\"nats://%s\"]}\n",
			name, clients[i], monitors[i], t.TempDir(), routes[i], strings.Join(routes, `", "nats://`)))}})
	}
	brokers = "nats://" + strings.Join(clients, ",nats://")
	for i, address := range listens {
		stage := []string{"ingest", "detect", "notify"}[i/2]
		members = append(members, &member{
			name: fmt.Sprint(stage, "-", i%2), program: "auditsift", address: address,
			args: []string{stage, "--nats", brokers, "--listen", address, "--config", settings},
		})
	}
	for _, each := range members {
		each.start(t)
	}
	for _, each := range members {
		each.awaitReady(t)
	}
	return members, brokers
}

// minuteOf is one minute of a cluster's log. A new component starts to loop every
// five minutes, so that tickets are being filed throughout.
func minuteOf(cluster, minute int) string {
	log := &synth.Log{Origin: synth.Start.Add(time.Duration(minute) * time.Minute)}
	log.Repeat(0, 2*time.Second, 30, synth.Call{User: "ops/leader", Verb: "update", Resource: "leases.coordination.k8s.io", Namespace: "ops", Name: "l"})
	log.Repeat(time.Second, 20*time.Second, 3, synth.Call{User: "ops/driver", Verb: "get", Resource: "configmaps", Name: fmt.Sprint("c", cluster), Code: 404})
	log.Repeat(time.Second, 5*time.Second, 12, synth.Call{User: fmt.Sprint("team/creator-", min(minute/5, 40)), Verb: "create", Resource: "services", Name: "s", Code: 409})
	return log.String()
}

// feed posts a cluster's log a minute at a time, each until it is acknowledged.
func feed(stop context.Context, cluster int, intakes []*member) (acknowledged string) {
	impatient := &http.Client{Timeout: 4 * time.Second}
	const fewestMinutes = 15
	for minute, try := 0, cluster; stop.Err() == nil || minute < fewestMinutes; minute++ {
		body := minuteOf(cluster, minute)
		for ; ; try++ {
			response, err := impatient.Post(fmt.Sprintf("http://%s/v1/ingest/cluster-%d", intakes[try%len(intakes)].address, cluster), "application/json", strings.NewReader(body))
			if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		acknowledged += body
		retry.Sleep(stop, time.Second)
	}
	return acknowledged
}

func shardsOf(m *member) string {
	response, err := http.Get("http://" + m.address + "/metrics")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	gauges, _ := io.ReadAll(response.Body) // A short read has no gauge.
	return regexp.MustCompile(`auditsift_detect_shards \d+`).FindString(string(gauges))
}

func TestChaos(t *testing.T) {
	const clusters = 6
	jira := fake.NewJira(t, config.JiraCloud, time.Second)
	members, brokers := startFleet(t, save(t, "config.yaml", "notify: {gather: 200ms}\nsinks:\n"+strings.Replace(jiraYAML(jira, ", searchLag: 5s"), "500ms", "3s", 1)))
	observer, err := bus.Connect(bus.Options{URL: brokers, Log: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	defer observer.Close()
	leader := func() (name string) {
		expect.Eventually(t, "the events stream has a leader and two followers", func() bool {
			info, err := observer.EventsState(t.Context())
			if err == nil && len(info.Cluster.Replicas) == 2 && info.Cluster.Replicas[0].Current && info.Cluster.Replicas[1].Current {
				name = info.Cluster.Leader
			}
			return name != ""
		})
		return name
	}

	feeding, stopFeeding := context.WithCancel(t.Context())
	logs := make([]string, clusters)
	var feeders sync.WaitGroup
	for cluster := range clusters {
		feeders.Go(func() { logs[cluster] = feed(feeding, cluster, members[3:5]) })
	}

	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	// The shortest run has these, and a longer one every member and signal.
	first := []string{"KILL leader", "KILL detect-0", "STOP detect-1", "KILL notify-0", "KILL ingest-1"}
	all := []string{"KILL leader", "STOP leader"}
	for _, each := range members {
		all = append(all, "KILL "+each.name, "STOP "+each.name)
	}
	plan := first
	for len(plan) < *chaosFaults {
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		plan = append(plan, all...)
	}
	for i, fault := range plan[:*chaosFaults] {
		time.Sleep(time.Duration(500+random.IntN(1500)) * time.Millisecond)
		signal, name, _ := strings.Cut(fault, " ")
		if current := leader(); name == "leader" {
			name = current
		}
		index := slices.IndexFunc(members, func(m *member) bool { return m.name == name })
		victim, began := members[index], time.Now()
		if signal == "STOP" {
			expect.OK(t, victim.command.Process.Signal(syscall.SIGSTOP))
			time.Sleep(longerThanTheLease)
			expect.OK(t, victim.command.Process.Signal(syscall.SIGCONT))
		} else {
			victim.kill()
			if strings.HasPrefix(name, "detect") {
				expect.Eventually(t, "the other replica has every shard", func() bool { return shardsOf(members[5+6-index]) == "auditsift_detect_shards 32" })
				t.Logf("the shards were taken over after %s", time.Since(began).Round(100*time.Millisecond))
			}
			time.Sleep(time.Second)
			victim.start(t)
		}
		victim.awaitReady(t)
		t.Logf("fault %d: SIG%s of %s (%s), over after %s", i+1, signal, name, fault, time.Since(began).Round(100*time.Millisecond))
	}
	stopFeeding()
	feeders.Wait()

	var want []*auditsiftv1.Finding
	requests, problems := map[string]int64{}, map[string]bool{}
	for cluster, log := range logs {
		name := fmt.Sprint("cluster-", cluster)
		want, requests[name] = append(want, scanned(t, save(t, "audit.log", log), "--cluster", name)...), int64(strings.Count(log, "\n"))
	}
	for _, f := range want {
		problems["auditsift-"+f.Fingerprint] = true
	}
	for _, notifier := range members[7:] {
		notifier.http = "http://" + notifier.address
		// An HTTP body has no name, and its lines start from 1.
		awaitFindings(t, notifier.daemon, want, protocmp.IgnoreFields(new(auditsiftv1.Evidence), "source", "line"))
	}
	counted := map[string]int64{}
	defer func() { expect.Equal(t, "requests counted", counted, requests) }()
	expect.Eventually(t, "every acknowledged request is counted", func() bool {
		known, _ := client.Server(members[7].http).Clusters(t.Context())
		for _, cluster := range known {
			counted[cluster.Name] = cluster.Input.Requests
		}
		return maps.Equal(counted, requests)
	})
	expect.Eventually(t, "every problem is delivered", func() bool {
		status, err := client.Server(members[8].http).Status(t.Context())
		return err == nil && status.Sinks[0].Delivered == int64(len(problems))
	})
	filed := map[string]bool{}
	for _, ticket := range jira.Tickets() {
		filed[ticket.Labels[1]] = true
	}
	expect.Equal(t, "problems with a ticket", filed, problems)
	expect.Equal(t, "tickets", len(jira.Tickets()), len(problems))
	t.Logf("%d faults; %d requests from each cluster or so, %d findings, %d tickets", *chaosFaults, requests["cluster-0"], len(want), len(problems))
}
