package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// The limits on a file that is read whole. The largest tokenizers have some 35 MB and 3 million values.
const (
	largestFile = 256 << 20
	mostNesting = 100
	mostValues  = 1 << 23
)

func checkSize(size int64) error {
	if size > largestFile {
		return fmt.Errorf("the text takes more than the limit of %d MiB", largestFile>>20)
	}
	return nil
}

// readFile is [os.ReadFile] within the limit, even for a pipe that never ends.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if info.Size() <= largestFile {
		text.Grow(int(info.Size()) + bytes.MinRead)
		if _, err := text.ReadFrom(io.LimitReader(file, largestFile+1)); err != nil {
			return nil, err
		}
	}
	if err := checkSize(max(info.Size(), int64(text.Len()))); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text.Bytes(), nil
}

// CheckJSON refuses UTF-8 JSON that nests too deeply or has too many values, either of which would
// make decoding cost far more than its size suggests. It leaves the syntax to the decoder.
func CheckJSON(data []byte) error {
	depth, values, inString := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == ']' || c == '}':
			depth--
		case c == '[' || c == '{':
			depth++
			if depth > mostNesting {
				return fmt.Errorf("the JSON nests deeper than the limit of %d", mostNesting)
			}
			fallthrough
		case c == ',':
			values++
			if values > mostValues {
				return fmt.Errorf("the JSON has more than the limit of %d values", mostValues)
			}
		}
	}
	return nil
}
