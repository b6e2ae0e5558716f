package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
)

// LoadStrings reads an .npy file of NumPy's type str. It gives the strings in row-major order, and the array's sizes.
func LoadStrings(path string) (texts []string, sizes []int, err error) {
	characters, err := fromFile(path, func(r io.Reader, size int64) (tenon.Tensor, error) {
		h, err := readHeader(r)
		if errors.Is(err, errors.ErrUnsupported) || err == nil && h.characters == 0 {
			err = fmt.Errorf("not an array of strings, as astype(str) makes: %w", errors.ErrUnsupported)
		}
		if err != nil {
			return tenon.Tensor{}, err
		}
		return readCharacters(r, h, size)
	})
	if err != nil {
		return nil, nil, err
	}
	codes, err := tenon.Data[int32](characters)
	for code := range slices.Chunk(codes, characters.Size(-1)) {
		texts = append(texts, strings.TrimRight(string(code), "\x00"))
	}
	return texts, characters.Shape().Sizes()[:characters.Rank()-1], err
}

// readCharacters gives code points, with one more axis than the array. That one is innermost in either order.
func readCharacters(r io.Reader, h header, size int64) (tenon.Tensor, error) {
	if h.fortran {
		h.shape = h.shape.Permute()
	}
	isReversed := h.fortran
	h.shape, h.fortran = tenon.NewShape(tenon.I32, append(h.shape.Sizes(), h.characters)...), false
	if err := h.shape.Err(); err != nil {
		return tenon.Tensor{}, err
	}
	if err := h.checkFits(size); err != nil {
		return tenon.Tensor{}, err
	}
	t, err := readData(r, h)
	if err != nil || !isReversed {
		return t, err
	}
	order := []tenon.Axis{-1}
	for axis := range t.Rank() - 1 {
		order = slices.Insert(order, 0, tenon.Axis(axis))
	}
	return t.Permute(order...), nil
}

// WriteStrings writes strings, which are in row-major order, as an array of NumPy's type str.
func WriteStrings(w io.Writer, texts []string, sizes []int) error {
	if s := tenon.NewShape(tenon.U8, sizes...); s.Err() != nil || s.Count() != len(texts) {
		return fmt.Errorf("%w: %d strings for the sizes %v", tenon.ErrShape, len(texts), sizes)
	}
	longest := 1
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.HasSuffix(text, "\x00") {
			return fmt.Errorf("%w: NumPy cannot hold the string %.40q", tenon.ErrValue, text)
		}
		longest = max(longest, utf8.RuneCountInString(text))
	}
	data := headerOf(fmt.Sprint("<U", longest), sizes)
	for _, text := range texts {
		for _, character := range text {
			data = binary.LittleEndian.AppendUint32(data, uint32(character))
		}
		data = append(data, make([]byte, 4*(longest-utf8.RuneCountInString(text)))...)
	}
	_, err := w.Write(data)
	return err
}
