package config

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// CheckThreshold says what is wrong with one threshold. With an empty name it
// checks only the detector.
type CheckThreshold func(detector, name, value string) error

// Load reads a config file. An error names the file and line.
func Load(path string, checkThreshold CheckThreshold) (Config, error) {
	var config Config
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if err != nil {
		return config, fmt.Errorf("cannot read the config: %w", err)
	}
	root, err := parse(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")))
	if err == nil && root != nil {
		err = decode(root, &config, checkThreshold)
	}
	if yamlErr, ok := errors.AsType[yaml.Error](err); ok && yamlErr.GetToken() != nil {
		err = lineError{yamlErr.GetToken().Position.Line, yamlErr.GetMessage()}
	}
	if err != nil {
		return config, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

type lineError struct {
	line    int
	message string
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func errorAt(node ast.Node, message string) error {
	return lineError{node.GetToken().Position.Line, message}
}

// parse returns nil for a file with nothing in it.
func parse(content []byte) (root ast.Node, err error) {
	file, err := parser.ParseBytes(content, 0)
	if err != nil {
		return nil, err
	}
	for _, document := range file.Docs {
		if document.Body == nil {
			continue
		}
		if root != nil {
			return nil, errorAt(document.Body, "a second YAML document starts here, and the config is one")
		}
		root = document.Body
	}
	return root, nil
}

func decode(root ast.Node, config *Config, checkThreshold CheckThreshold) error {
	if err := checkShape(root, reflect.TypeFor[Config](), "the config"); err != nil {
		return err
	}
	if err := yaml.NodeToValue(root, config, yaml.Strict()); err != nil {
		return err
	}
	if bad := config.validate(checkThreshold); bad != nil {
		return errorAt(locate(root, bad.path), bad.message)
	}
	return nil
}

// checkShape words the common mistakes in the file's own terms, where the YAML
// library would name Go types. It leaves aliases to the library.
func checkShape(node ast.Node, want reflect.Type, name string) error {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	wantsKeys := want.Kind() == reflect.Struct || want.Kind() == reflect.Map
	switch node := node.(type) {
	case *ast.AnchorNode:
		return checkShape(node.Value, want, name)
	case *ast.AliasNode, *ast.NullNode, *ast.TagNode:
		return nil
	case *ast.MappingNode:
		if wantsKeys {
			return checkKeys(node, want, name)
		}
	case *ast.SequenceNode:
		if want.Kind() == reflect.Slice {
			for _, item := range node.Values {
				if err := checkShape(item, want.Elem(), "an item of "+name); err != nil {
					return err
				}
			}
			return nil
		}
	default:
		if duration, err := time.ParseDuration(node.GetToken().Value); want == reflect.TypeFor[time.Duration]() && (err != nil || duration <= 0) {
			return errorAt(node, name+" must be a positive duration, such as 30s or 2m")
		}
		if !wantsKeys && want.Kind() != reflect.Slice {
			return nil
		}
	}
	switch {
	case wantsKeys:
		return errorAt(node, name+" must be a mapping of keys to values")
	case want.Kind() == reflect.Slice:
		return errorAt(node, name+" must be a list")
	}
	return errorAt(node, name+" must be a single value")
}

func checkKeys(mapping *ast.MappingNode, want reflect.Type, name string) error {
	for _, pair := range mapping.Values {
		if pair.Key.IsMergeKey() {
			continue
		}
		key := pair.Key.GetToken().Value
		valueType, known := keyType(want, key)
		if valueType == nil {
			return errorAt(pair.Key, fmt.Sprintf("unknown key %q in %s, which takes %s", key, name, strings.Join(known, ", ")))
		}
		if err := checkShape(pair.Value, valueType, key); err != nil {
			return err
		}
	}
	return nil
}

// keyType returns the type of a key's value, or else the keys that there are.
func keyType(parent reflect.Type, key string) (value reflect.Type, known []string) {
	if parent.Kind() == reflect.Map {
		return parent.Elem(), nil
	}
	for field := range parent.Fields() {
		if field.Tag.Get("yaml") == key {
			return field.Type, nil
		}
		known = append(known, field.Tag.Get("yaml"))
	}
	return nil, known
}

// locate returns the last step of a path that is in the file.
func locate(node ast.Node, path []string) ast.Node {
	found := node
	for _, step := range path {
		switch parent := node.(type) {
		case *ast.MappingNode:
			node = nil
			for _, pair := range parent.Values {
				if pair.Key.GetToken().Value == step {
					found, node = pair.Key, pair.Value
				}
			}
		case *ast.SequenceNode:
			index, _ := strconv.Atoi(step)
			found, node = parent.Values[index], parent.Values[index]
		default:
			return found
		}
	}
	return found
}
