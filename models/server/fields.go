package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"
)

const defaultMaxJSON = 4 << 20

// fields list what a JSON object may hold. Any other field is refused by name, so that none is dropped in silence.
// A value is a pointer to decode into, a [reader], more fields, or [ignored]. A field that is null is absent.
type fields map[string]any

// A reader decodes a field in its own way. The name is the field's whole path.
type reader func(name string, value json.RawMessage) error

// ignored is for a field that cannot change the result.
var ignored reader = func(string, json.RawMessage) error { return nil }

// only is for a field that is not supported, but that clients send with a value which asks for nothing.
func only(neutral string) reader {
	return func(name string, value json.RawMessage) error {
		var got, want any
		if errors.Join(json.Unmarshal(value, &got), json.Unmarshal([]byte(neutral), &want)) != nil ||
			!reflect.DeepEqual(got, want) {
			e := unsupported(name)
			e.message += ", except as " + neutral
			return e
		}
		return nil
	}
}

func (x *exchange) readJSON(f fields) error {
	body, err := x.readBody(defaultMaxJSON)
	if err != nil {
		return err
	}
	if !utf8.Valid(body) { // package json would replace the bytes without a word
		return errors.New("the body is not UTF-8")
	}
	var given map[string]json.RawMessage
	err = json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &given)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("the body is not JSON: %w, at byte %d", syntax, syntax.Offset)
	}
	if given == nil {
		return errors.New("the body must be a JSON object")
	}
	return f.fill("", given)
}

func (f fields) read(name string, value json.RawMessage) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(value, &given) != nil || given == nil {
		return badField(name, "must be an object")
	}
	return f.fill(name+".", given)
}

func (f fields) fill(prefix string, given map[string]json.RawMessage) error {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		name, value := prefix+key, given[key]
		if isNull(value) {
			continue
		}
		var err error
		switch into := f[key].(type) {
		case nil:
			err = unsupported(name)
		case reader:
			err = into(name, value)
		case fields:
			err = into.read(name, value)
		default:
			err = decode(name, value, into)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isNull(value json.RawMessage) bool { return string(value) == "null" }

func isString(value json.RawMessage) bool { return value[0] == '"' }

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Float64: "a number", reflect.Float32: "a number",
	reflect.Int: "an integer", reflect.Int32: "an integer", reflect.Int64: "an integer",
	reflect.Slice: "an array", reflect.Map: "an object", reflect.Struct: "an object",
}

func decode(name string, value json.RawMessage, into any) error {
	if isNull(value) {
		return badField(name, "cannot be null")
	}
	err := json.Unmarshal(value, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return badField(name, "takes %s, not this %.40s", kindNames[wrong.Type.Kind()], wrong.Value)
	}
	return err
}

// each reads an array of at most so many items.
func each(most int, item reader) reader {
	return func(name string, value json.RawMessage) error {
		if value[0] != '[' {
			return badField(name, "must be an array")
		}
		// Item by item, so that a long array costs nothing past the limit.
		items := json.NewDecoder(bytes.NewReader(value))
		_, err := items.Token()
		for i := 0; err == nil && items.More(); i++ {
			if i == most {
				return badField(name, "may have at most %d items", most)
			}
			var next json.RawMessage
			if err = items.Decode(&next); err == nil {
				err = item(fmt.Sprintf("%s[%d]", name, i), next)
			}
		}
		return err
	}
}

// stringOrStrings reads one string, or an array of at most so many.
func stringOrStrings(most int, into *[]string) reader {
	item := func(name string, value json.RawMessage) error {
		*into = append(*into, "")
		return decode(name, value, &(*into)[len(*into)-1])
	}
	return func(name string, value json.RawMessage) error {
		if isString(value) {
			return item(name, value)
		}
		return each(most, item)(name, value)
	}
}

// within reads a number from least to most.
func within[T int | float64](least, most T, into *T) reader {
	return func(name string, value json.RawMessage) error {
		if err := decode(name, value, into); err != nil {
			return err
		}
		if *into < least || *into > most {
			return badField(name, "must be from %v to %v, not %v", least, most, *into)
		}
		return nil
	}
}

// oneOf reads a string that is among the choices.
func oneOf(into *string, choices ...string) reader {
	return func(name string, value json.RawMessage) error {
		if err := decode(name, value, into); err != nil {
			return err
		}
		if !slices.Contains(choices, *into) {
			return badField(name, "must be one of %q, not %.100q", choices, *into)
		}
		return nil
	}
}
