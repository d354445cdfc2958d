package health

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metrics"
)

// RegisterMetrics adds the status to the metrics. Each scrape reads the status afresh.
func (m *Monitor) RegisterMetrics() {
	m.Metrics.RegisterMetricsWriter(func(w io.Writer) {
		status := m.Status(context.Background())
		gauge := func(name, label, value string, number float64) {
			value = labelEscapes.Replace(value)
			metrics.WriteGaugeFloat64(w, "auditsift_"+name+"{"+label+`="`+value+`"}`, number)
		}
		clusters := m.Dispatcher.View.Clusters()
		// These two gauges name no cluster, so a scrape with no credential gets them too.
		metrics.WriteGaugeFloat64(w, "auditsift_clusters", float64(len(clusters)))
		metrics.WriteGaugeFloat64(w, "auditsift_clusters_silent", float64(len(status.SilentClusters)))
		for _, cluster := range clusters {
			silent := 0.0
			if _, found := slices.BinarySearch(status.SilentClusters, cluster.Name); found {
				silent = 1
			}
			gauge("cluster_silent", "cluster", cluster.Name, silent)
			gauge("cluster_last_arrival_seconds", "cluster", cluster.Name, float64(cluster.LastArrival.GetSeconds()))
		}
		for _, detector := range status.Detectors {
			gauge("detector_lag_seconds", "detector", detector.Name, float64(detector.LagSeconds))
			gauge("detector_missed_batches", "detector", detector.Name, float64(detector.MissedBatches))
		}
		if status.StoreLimit > 0 {
			metrics.WriteGaugeFloat64(w, "auditsift_store_used_ratio", float64(status.StoreBytes)/float64(status.StoreLimit))
		}
	})
}

// labelEscapes escapes a label's value. %q would write escapes that Prometheus's text format
// does not know.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
