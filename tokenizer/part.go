package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon-ml/tenon/internal/base/textfile"
)

// part is one stage's entry in tokenizer.json. Its type is read before its
// settings, because types give the same key different meanings.
type part struct {
	stage string
	kind  string // empty if the file has no such stage
	raw   json.RawMessage
}

func readPart(stage string, raw json.RawMessage) (part, error) {
	p := part{stage: stage, raw: raw}
	if isAbsent(raw) {
		return p, nil
	}
	var header struct {
		Type string `json:"type"`
	}
	if err := p.settings(&header); err != nil {
		return p, err
	}
	p.kind = header.Type
	if p.kind == "" {
		return p, fmt.Errorf("%s has no type", stage)
	}
	return p, nil
}

func isAbsent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// maxParts bounds the parts of one stage, Sequences included, whose contents are parsed again.
const maxParts = 32

// readParts returns a stage's parts in order, with each Sequence replaced by the list under its key.
func readParts(stage, key string, raw json.RawMessage) ([]part, error) {
	var parts []part
	pending := []json.RawMessage{raw}
	for count := 1; len(pending) > 0; count++ {
		if count > maxParts {
			return nil, fmt.Errorf("%s has more than %d parts, nested or not", stage, maxParts)
		}
		p, err := readPart(stage, pending[0])
		if err != nil {
			return nil, err
		}
		pending = pending[1:]
		switch p.kind {
		case "":
		case "Sequence":
			var fields map[string]json.RawMessage
			var inner []json.RawMessage
			if p.settings(&fields) != nil || json.Unmarshal(fields[key], &inner) != nil {
				return nil, fmt.Errorf("%s: Sequence has no list of %s", stage, key)
			}
			pending = append(inner, pending...)
		default:
			parts = append(parts, p)
		}
	}
	return parts, nil
}

func (p part) settings(into any) error {
	if err := textfile.UnmarshalJSON(p.raw, into); err != nil {
		return fmt.Errorf("%s: %w", p.stage, err)
	}
	return nil
}

func (p part) unsupported() error { return unsupportedError{p.stage, p.kind} }

type unsupportedError struct{ stage, kind string }

func (e unsupportedError) Error() string {
	return fmt.Sprintf("%s %.300q is not supported", e.stage, e.kind)
}

func (unsupportedError) Unwrap() error { return errors.ErrUnsupported }
