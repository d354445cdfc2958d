package synth

import (
	"os"
	"path/filepath"
	"time"
)

// DemoCluster is one cluster's recording.
type DemoCluster struct {
	Name   string
	Labels map[string]string
}

// length leaves time for a problem to end, which takes an hour of quiet.
const length = 2 * time.Hour

// WriteDemo puts a folder with each cluster's name under root. The logs stop at end,
// but for those of one cluster that fell silent before.
func WriteDemo(root string, end time.Time) ([]DemoCluster, error) {
	var clusters []DemoCluster
	for _, cluster := range fleet {
		logs := &recording{plan: cluster, origin: end.Add(-length), files: map[string]*Log{}}
		manifests(logs)
		ordinaryTraffic(logs)
		for _, plant := range cluster.faults {
			plant(logs)
		}
		for name, log := range logs.files {
			path := filepath.Join(root, cluster.name, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
				return nil, err
			}
			if err := os.WriteFile(path, []byte(log.String()), 0o600); err != nil {
				return nil, err
			}
		}
		clusters = append(clusters, DemoCluster{cluster.name, map[string]string{"platform": cluster.platform, "version": cluster.version}})
	}
	return clusters, nil
}

type recording struct {
	plan
	origin time.Time
	files  map[string]*Log
}

func (r *recording) file(name string) *Log {
	if r.files[name] == nil {
		r.files[name] = &Log{Origin: r.origin}
	}
	return r.files[name]
}

func (r *recording) audit() *Log { return r.file("audit.log") }

// onwards repeats a call until the cluster's logs stop.
func (r *recording) onwards(from, every time.Duration, call Call) {
	r.audit().Repeat(from, every, int((length-r.silentFor-from)/every)+1, call)
}

// A fault adds one problem's records to a cluster's logs.
type fault func(*recording)

func minute(number int) time.Duration { return time.Duration(number) * time.Minute }
