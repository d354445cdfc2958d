//go:build programs

package deploytest

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestComposeServiceRuns(t *testing.T) {
	t.Setenv("INGEST_TOKEN", shipperToken)
	t.Setenv("ADMIN_TOKEN", adminToken)
	var project struct {
		Services map[string]struct {
			Build       struct{ Context, Dockerfile string }
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Type, Source, Target string }
		}
	}
	must(t, json.Unmarshal([]byte(run(t, "docker-compose", "--file", deploy+"/compose/compose.yaml", "config", "--format=json")), &project))
	described, root := project.Services["auditsift"], t.TempDir()

	goVersion := regexp.MustCompile(`(?m)^go (\d+\.\d+)`).FindStringSubmatch(read(t, repository+"/go.mod"))[1]
	if !strings.Contains(read(t, filepath.Join(described.Build.Context, described.Build.Dockerfile)), " golang:"+goVersion+" ") {
		t.Errorf("the Dockerfile does not build with Go %s, as go.mod asks", goVersion)
	}
	for _, volume := range described.Volumes {
		if volume.Type == "bind" {
			write(t, root+volume.Target, read(t, volume.Source))
		}
	}
	var env []string
	for name, value := range described.Environment {
		env = append(env, name+"="+value)
	}
	serve := startAuditsift(t, under(root, described.Command), env)
	serve.expect(t, http.StatusUnauthorized, "/v1/findings", "", "")
	serve.expect(t, http.StatusOK, "/v1/ingest/any", shipperToken, auditEvent)
	serve.awaitFinding(t, "any", adminToken)
}

func TestSystemdUnitRuns(t *testing.T) {
	unit, root := read(t, deploy+"/systemd/auditsift.service"), t.TempDir()
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1])
	installed := write(t, root+"/auditsift.service", strings.Replace(unit, command[0], filepath.Join(binaries, "auditsift"), 1))
	// It exits 0 on a setting that it does not know, and may also speak of the host's own units.
	if warnings := run(t, "systemd-analyze", "verify", installed); strings.Contains(warnings, "auditsift.service") {
		t.Error(warnings)
	}

	write(t, root+"/etc/auditsift/auditsift.yaml", "")
	serve := startAuditsift(t, under(root, command[1:]), nil)
	serve.expect(t, http.StatusOK, "/readyz", "", "")
}
