package textfile

import (
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/transform"
)

// ReadText returns the whole of a text file, without its byte order mark.
func ReadText(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	text, err := toUTF8(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(text), nil
}

// ReadAll is [ReadText] for a stream.
func ReadAll(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, largestFile+1))
	if err != nil {
		return "", err
	}
	if err := checkSize(int64(len(data))); err != nil {
		return "", err
	}
	text, err := toUTF8(data)
	return string(text), err
}

func toUTF8(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(newDecoder(), data)
	if err == nil {
		err = check(text)
	}
	if err == nil {
		return text, nil
	}
	// A pass by lines says where the fault is.
	for _, located := range Lines(bytes.NewReader(data)) {
		if located != nil {
			return nil, located
		}
	}
	return nil, err
}
