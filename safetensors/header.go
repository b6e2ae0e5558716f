package safetensors

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// A file is the header's length in 8 bytes, the header in JSON, and the tensors end to end.
const (
	lengthBytes   = 8
	largestHeader = 100_000_000
	mostTensors   = 1 << 19
	mostAxes      = 64
	metadataKey   = "__metadata__"
)

// record is a tensor's description in the header.
type record struct {
	DType   string `json:"dtype"`
	Shape   counts `json:"shape"`
	Offsets counts `json:"data_offsets"`

	name string
}

// count is an integer that, unlike an int, is not 0 where the JSON has null.
type count int

func (c *count) UnmarshalJSON(text []byte) error {
	if text[0] < '0' || text[0] > '9' || json.Unmarshal(text, (*int)(c)) != nil {
		return fmt.Errorf("%.24q is not a size or an offset", text)
	}
	return nil
}

// counts is a list that is refused unread if it is too long.
type counts []count

func (c *counts) UnmarshalJSON(text []byte) error {
	if bytes.Count(text, []byte(",")) >= mostAxes {
		return fmt.Errorf("a list is longer than the limit of %d axes", mostAxes)
	}
	return json.Unmarshal(text, (*[]count)(c))
}

// contents is a file whose header has been checked against its length.
type contents struct {
	records  []record // in the order of their data
	metadata map[string]string

	dataStart, dataBytes int64
}

const lfsPrefix = "version https://git-lfs"

func parseFile(file io.ReaderAt, size int64) (*contents, error) {
	start := make([]byte, min(int64(len(lfsPrefix)), size))
	if err := memory.ReadFull(file, start, 0); err != nil {
		return nil, err
	}
	switch {
	case string(start) == lfsPrefix:
		return nil, errors.New("a Git LFS pointer, not the file itself; run git lfs pull")
	case size < lengthBytes:
		return nil, fmt.Errorf("cut off: the file has only %d bytes", size)
	}
	length, rest := binary.LittleEndian.Uint64(start), size-lengthBytes
	switch {
	case length > largestHeader:
		return nil, fmt.Errorf("not a safetensors file: its header would take %d bytes, and the limit is %d",
			length, largestHeader)
	case length > uint64(rest):
		return nil, fmt.Errorf("cut off: the header takes %d bytes, and only %d are there", length, rest)
	}
	header := make([]byte, length)
	if err := memory.ReadFull(file, header, lengthBytes); err != nil {
		return nil, err
	}
	c := &contents{dataStart: lengthBytes + int64(length), dataBytes: rest - int64(length)}
	if err := c.parseHeader(header); err != nil {
		return nil, fmt.Errorf("bad header: %w", err)
	}
	return c, c.checkLayout()
}

func (c *contents) parseHeader(header []byte) error {
	if err := textfile.CheckJSON(header); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(header))
	if first, _ := decoder.Token(); first != json.Delim('{') || !utf8.Valid(header) || !json.Valid(header) {
		return errors.New("not a JSON object in UTF-8")
	}
	seen := map[string]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		if seen[name] {
			return fmt.Errorf("%.200q appears twice", name)
		}
		seen[name] = true
		if name == metadataKey {
			if decoder.Decode(&c.metadata) != nil {
				return errors.New("the metadata is not a map of strings")
			}
			continue
		}
		if len(c.records) == mostTensors {
			return fmt.Errorf("more than the limit of %d tensors", mostTensors)
		}
		r := record{name: name}
		if err := r.decode(decoder); err != nil {
			return fmt.Errorf("tensor %.200q: %w", name, err)
		}
		c.records = append(c.records, r)
	}
	return nil
}

func (r *record) decode(decoder *json.Decoder) error {
	err := decoder.Decode(r)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !wrongType {
		return err
	}
	if err != nil || r.DType == "" || r.Shape == nil || len(r.Offsets) != 2 {
		return errors.New("needs a dtype, a shape and two data_offsets")
	}
	stored, known := storedTypes[r.DType]
	if !known {
		return fmt.Errorf("unknown dtype %.40q", r.DType)
	}
	bits := int64(stored.bits)
	for _, size := range r.Shape {
		if size != 0 && bits > math.MaxInt64/int64(size) {
			return errors.New("its size overflows")
		}
		bits *= int64(size)
	}
	if bits%8 != 0 {
		return errors.New("does not fill whole bytes")
	}
	if given := int64(r.Offsets[1] - r.Offsets[0]); given != bits/8 {
		return fmt.Errorf("its shape takes %d bytes, but its data_offsets span %d", bits/8, given)
	}
	return nil
}

// checkLayout makes sure that each byte of data belongs to exactly one tensor.
func (c *contents) checkLayout() error {
	slices.SortFunc(c.records, func(a, b record) int {
		return cmp.Or(slices.Compare(a.Offsets, b.Offsets), cmp.Compare(a.name, b.name))
	})
	var end count
	for i, r := range c.records {
		switch start := r.Offsets[0]; {
		case start < end:
			return fmt.Errorf("tensors %.200q and %.200q overlap", c.records[i-1].name, r.name)
		case start > end:
			return fmt.Errorf("%d bytes before tensor %.200q belong to none", start-end, r.name)
		}
		end = r.Offsets[1]
	}
	switch there, end := c.dataBytes, int64(end); {
	case there < end:
		return fmt.Errorf("cut off: the tensors take %d bytes, and only %d are there", end, there)
	case there > end:
		return fmt.Errorf("%d bytes at the end belong to no tensor", there-end)
	}
	return nil
}
