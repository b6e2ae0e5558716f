package textfile

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Lines yields each line of r in UTF-8 without its ending, as soon as it has arrived.
// A line ends at LF, CRLF, a lone CR or the end of r, and may be of any length.
// Blank lines are yielded. After an error the sequence stops.
func Lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		lines, err := newLineReader(r)
		for err == nil {
			var line string
			line, err = lines.next()
			if err == nil && !yield(line, nil) {
				return
			}
		}
		if err != io.EOF { //nolint:errorlint // a reader returns it bare
			yield("", err)
		}
	}
}

type lineReader struct {
	text    *bufio.Reader
	number  int // of the line being read
	afterCR bool
	ended   bool // a terminal that has reported its end would wait if read again
}

func newLineReader(r io.Reader) (*lineReader, error) {
	text := bufio.NewReader(r)
	first, err := text.Peek(1)
	if err != nil {
		return nil, err
	}
	// The decoder waits for three bytes, and would hold back a shorter first line. No mark starts with ASCII.
	if first[0] >= utf8.RuneSelf {
		text = bufio.NewReader(transform.NewReader(text, newDecoder()))
	}
	return &lineReader{text: text}, nil
}

// next returns [io.EOF] after the last line.
func (l *lineReader) next() (string, error) {
	l.number++
	line, err := l.read()
	if errors.Is(err, errHalfChar) {
		return "", onLine(l.number, err)
	}
	if err != nil {
		return "", err
	}
	if err := check(line); err != nil {
		return "", onLine(l.number, err)
	}
	return string(line), nil
}

func (l *lineReader) read() (line []byte, err error) {
	if l.ended {
		return nil, io.EOF
	}
	for {
		b, err := l.text.ReadByte()
		afterCR := l.afterCR
		l.afterCR = b == '\r'
		switch {
		case err == io.EOF && len(line) > 0:
			l.ended = true
			return line, nil
		case err != nil:
			return nil, err
		case b == '\n' && afterCR:
			// The line went out at the CR, so as not to wait for this byte.
		case b == '\n' || b == '\r':
			return line, nil
		case b == 0:
			return append(line, b), nil // it will be refused, and binary data may have no line end
		default:
			line = append(line, b)
		}
	}
}
