package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// ReadJSON is [UnmarshalJSON] on the file at path. Its errors name the file.
func ReadJSON(path string, value any) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	if err := UnmarshalJSON(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// UnmarshalJSON is [json.Unmarshal] for UTF-8, or UTF-16 with its byte order
// mark. Its errors give the line or the field at fault.
func UnmarshalJSON(data []byte, value any) error {
	if err := checkSize(int64(len(data))); err != nil {
		return err
	}
	data, err := toUTF8(data)
	if err == nil {
		err = CheckJSON(data)
	}
	if err != nil {
		return err
	}
	err = json.Unmarshal(data, value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := data[:min(syntax.Offset, int64(len(data)))]
		return fmt.Errorf("invalid JSON on line %d: %w", 1+bytes.Count(before, []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fmt.Errorf("unexpected JSON %s", mismatch.Value)
		}
		return fmt.Errorf("unexpected JSON %s in field %q", mismatch.Value, mismatch.Field)
	}
	return err
}
