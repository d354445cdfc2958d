package dashboard

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"text/template"
)

//go:embed web
var web embed.FS

// page is what web/page.html is filled in with. Nothing is escaped on the way
// in, as the policy names the style and the script by the hashes of their bytes.
type page struct {
	Policy, Style, Script string
	// Scan is JSON with no < in it. It is empty for the page that reads the API.
	Scan string
}

// newPage assembles the page. connectSources is where its Content-Security-Policy lets it send
// requests.
func newPage(connectSources string) (page, error) {
	style, err := stylesheet()
	if err != nil {
		return page{}, err
	}
	script, err := link(web, "web/js/main.js")
	if err != nil {
		return page{}, err
	}
	policy := []string{
		"default-src 'none'", "script-src " + hashSource(script), "style-src " + hashSource(style), "connect-src " + connectSources,
		"img-src data:", "base-uri 'none'", "form-action 'none'", "require-trusted-types-for 'script'", "trusted-types 'none'",
	}
	return page{Policy: strings.Join(policy, "; "), Style: style, Script: script}, nil
}

func (p page) write(out io.Writer) error {
	shell, err := template.ParseFS(web, "web/page.html")
	if err != nil {
		return err
	}
	return shell.Execute(out, p)
}

// stylesheet joins the sheets in the order of their names.
func stylesheet() (string, error) {
	names, err := fs.Glob(web, "web/css/*.css")
	if err != nil {
		return "", err
	}
	sheets := make([]string, len(names))
	for i, name := range names {
		sheets[i], err = readText(web, name)
		if err != nil {
			return "", err
		}
	}
	return strings.Join(sheets, "\n"), nil
}

// readText reads a file without the carriage returns of a Windows checkout, because a browser
// drops those before it checks a hash.
func readText(files fs.FS, name string) (string, error) {
	content, err := fs.ReadFile(files, name)
	return strings.ReplaceAll(string(content), "\r\n", "\n"), err
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return fmt.Sprintf("'sha256-%s'", base64.StdEncoding.EncodeToString(sum[:]))
}
