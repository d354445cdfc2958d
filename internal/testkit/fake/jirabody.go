package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Body is a description or a comment.
type Body struct {
	// Text is all of the body's literal text, and Code is its code blocks.
	Text string
	Code []string
	raw  json.RawMessage
}

func (b *Body) read(body []byte, isCloud bool) error {
	b.raw = body
	switch {
	case utf8.RuneCount(body) > 32_767:
		return errors.New("the body is too long")
	case isCloud:
		return b.readADF(body)
	}
	return b.readWiki(body)
}

func (b *Body) readADF(body []byte) error {
	type node struct {
		Type, Text string
		Version    int
		Content    []node
	}
	var root node
	if err := json.Unmarshal(body, &root); err != nil || root.Type != "doc" || root.Version != 1 {
		return errors.New("the body is not an ADF document")
	}
	for _, block := range root.Content {
		if !slices.Contains([]string{"heading", "paragraph", "codeBlock"}, block.Type) {
			return errors.New("unexpected ADF block " + block.Type)
		}
		for _, inline := range block.Content {
			if inline.Type != "text" || inline.Text == "" || block.Type != "codeBlock" && strings.Contains(inline.Text, "\n") {
				return errors.New("an ADF text node is empty, or breaks a line outside a code block")
			}
			b.Text += inline.Text + "\n"
			if block.Type == "codeBlock" {
				b.Code = append(b.Code, inline.Text)
			}
		}
	}
	return nil
}

var (
	noformat     = regexp.MustCompile(`(?i)\{noformat[^}]*\}`)
	onlyHeadings = regexp.MustCompile(`^(\s|h3\. [A-Za-z ]+\n)*$`)
)

func (b *Body) readWiki(body []byte) error {
	var markup string
	if err := json.Unmarshal(body, &markup); err != nil {
		return errors.New("the body is not a string")
	}
	parts := noformat.Split(markup, -1)
	for i, part := range parts {
		b.Text += part
		// The tags alternate, so every second part is inside a block.
		if i%2 == 1 {
			b.Code = append(b.Code, strings.Trim(part, "\n"))
		} else if !onlyHeadings.MatchString(part) {
			return fmt.Errorf("text outside {noformat} is live markup: %q", part)
		}
	}
	if len(parts)%2 == 0 {
		return errors.New("a {noformat} is not closed")
	}
	return nil
}
