package yamlfile

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"
)

// shape holds a file to the type that it is read into. It words the common
// mistakes in the file's own terms, where the YAML library would name Go types.
// Its keys are the anchors met so far.
type shape map[string]bool

// conform returns the node to decode. It leaves what an alias stands for to the library.
func (s shape) conform(node ast.Node, want reflect.Type, name string) (_ ast.Node, err error) {
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	free := want.Kind() == reflect.Interface
	wantsKeys := want.Kind() == reflect.Struct || want.Kind() == reflect.Map
	switch node := node.(type) {
	case *ast.AnchorNode:
		s[node.Name.GetToken().Value] = true
		node.Value, err = s.conform(node.Value, want, name)
		return node, err
	case *ast.AliasNode:
		if anchor := node.Value.GetToken().Value; !s[anchor] {
			return nil, errorAt(node, fmt.Sprintf("there is no anchor &%s; quote a value that starts with *", anchor))
		}
		return node, nil
	case *ast.TagNode:
		if node.Start.Value != "!!str" || want.Kind() != reflect.String && !free {
			return nil, errorAt(node, "YAML takes "+node.Start.Value+" for a tag; quote a value that starts with !")
		}
		return node, nil
	case *ast.NullNode:
		return node, nil
	case *ast.MappingNode:
		if wantsKeys || free {
			return node, s.conformKeys(node, want, name)
		}
	case *ast.SequenceNode:
		if want.Kind() == reflect.Slice || free {
			for i := 0; i < len(node.Values) && err == nil; i++ {
				node.Values[i], err = s.conform(node.Values[i], elementOf(want), "an item of "+name)
			}
			return node, err
		}
	default:
		if !wantsKeys && want.Kind() != reflect.Slice {
			return conformScalar(node, want, name)
		}
	}
	switch {
	case wantsKeys:
		return nil, errorAt(node, name+" must be a mapping of keys to values")
	case want.Kind() == reflect.Slice:
		return nil, errorAt(node, name+" must be a list")
	}
	return nil, errorAt(node, name+" must be a single value; quote one that starts with { or [")
}

func elementOf(container reflect.Type) reflect.Type {
	if container.Kind() == reflect.Interface {
		return container
	}
	return container.Elem()
}

// wholeNumber has no leading zero, which YAML would read as octal.
var wholeNumber = regexp.MustCompile(`^[1-9]\d{0,8}$`)

func conformScalar(node ast.Node, want reflect.Type, name string) (ast.Node, error) {
	text := node.GetToken().Value
	switch {
	case want == reflect.TypeFor[time.Duration]():
		if duration, err := time.ParseDuration(text); err != nil || duration <= 0 {
			return nil, errorAt(node, name+" must be a positive duration, such as 30s or 2m")
		}
	case want.Kind() == reflect.Int && !wholeNumber.MatchString(text):
		return nil, errorAt(node, fmt.Sprintf("%s must be a whole number from 1, not %q", name, text))
	case want.Kind() == reflect.Bool && node.Type() != ast.BoolType:
		return nil, errorAt(node, name+" must be true or false")
	case want.Kind() == reflect.String && node.Type() != ast.LiteralType:
		// The library would turn the name 1.10 into "1.1".
		return ast.String(node.GetToken()), nil
	}
	return node, nil
}

func (s shape) conformKeys(mapping *ast.MappingNode, want reflect.Type, name string) (err error) {
	for _, pair := range mapping.Values {
		if pair.Key.IsMergeKey() {
			merged := want
			if pair.Value.Type() == ast.SequenceType {
				merged = reflect.SliceOf(want)
			}
			if pair.Value, err = s.conform(pair.Value, merged, name); err != nil {
				return err
			}
			continue
		}
		key := pair.Key.GetToken().Value
		valueType, known := keyType(want, key)
		if valueType == nil {
			return errorAt(pair.Key, fmt.Sprintf("unknown key %q in %s, which takes %s", key, name, strings.Join(known, ", ")))
		}
		if pair.Value, err = s.conform(pair.Value, valueType, key); err != nil {
			return err
		}
	}
	return nil
}

// keyType returns the type of a key's value, or else the keys that there are.
func keyType(parent reflect.Type, key string) (value reflect.Type, known []string) {
	if parent.Kind() != reflect.Struct {
		return elementOf(parent), nil
	}
	for field := range parent.Fields() {
		if !field.IsExported() {
			continue
		}
		if field.Tag.Get("yaml") == key {
			return field.Type, nil
		}
		known = append(known, field.Tag.Get("yaml"))
	}
	return nil, known
}
