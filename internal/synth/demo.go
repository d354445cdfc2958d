package synth

import (
	"os"
	"path/filepath"
	"time"
)

// DemoCluster is the name and labels of a cluster whose logs [WriteDemo] wrote.
type DemoCluster struct {
	Name   string
	Labels map[string]string
}

// demoLength is the time that the demo's logs cover. It leaves time for a problem to end, which takes an hour of quiet.
const demoLength = 2 * time.Hour

// WriteDemo writes the logs of a made-up fleet under root, in a folder for each cluster. The
// logs stop at end, except in one cluster, which falls silent earlier.
func WriteDemo(root string, end time.Time) ([]DemoCluster, error) {
	var clusters []DemoCluster
	for _, plan := range demoFleet {
		logs := &demoLogs{demoPlan: plan, origin: end.Add(-demoLength), files: map[string]*Log{}}
		addManifests(logs)
		addOrdinaryTraffic(logs)
		for _, addFault := range plan.faults {
			addFault(logs)
		}
		if err := logs.write(filepath.Join(root, plan.name)); err != nil {
			return nil, err
		}
		labels := map[string]string{"platform": plan.platform, "version": plan.version}
		clusters = append(clusters, DemoCluster{Name: plan.name, Labels: labels})
	}
	return clusters, nil
}

// demoLogs builds the files of one cluster of the demo.
type demoLogs struct {
	demoPlan
	origin time.Time
	files  map[string]*Log
}

func (d *demoLogs) write(folder string) error {
	for name, log := range d.files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(log.String()), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (d *demoLogs) file(name string) *Log {
	if d.files[name] == nil {
		d.files[name] = &Log{Origin: d.origin}
	}
	return d.files[name]
}

func (d *demoLogs) audit() *Log { return d.file("audit.log") }

// repeatToEnd repeats a call until the cluster's logs stop.
func (d *demoLogs) repeatToEnd(from, every time.Duration, call Call) {
	d.audit().Repeat(from, every, int((demoLength-d.silentFor-from)/every)+1, call)
}

// A demoFault adds one problem's records to a cluster's logs.
type demoFault func(*demoLogs)

func minute(number int) time.Duration { return time.Duration(number) * time.Minute }
