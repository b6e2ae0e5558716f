package whisper

import (
	"io"
	"iter"

	"github.com/tenon-ml/tenon/internal/base/subtitle"
)

// WriteSRT writes each segment as a SubRip cue as soon as it comes, and stops at the first error.
// Transcribe with [TranscribeOptions.Timestamps], or a short recording is one cue.
// SRT has no escapes, so an invisible U+2060 breaks up any text that a player could take for a tag or a time.
func WriteSRT(w io.Writer, segments iter.Seq2[Segment, error]) error {
	return writeCues(w, segments, "", func(number int, s Segment) string {
		return subtitle.SRT(number, s.Start, s.End, s.Text)
	})
}

// WriteVTT is [WriteSRT] for WebVTT, in which <, > and & are escaped.
func WriteVTT(w io.Writer, segments iter.Seq2[Segment, error]) error {
	return writeCues(w, segments, subtitle.VTTHeader, func(_ int, s Segment) string {
		return subtitle.VTT(s.Start, s.End, s.Text)
	})
}

// writeCues holds the header back, so that nothing is written for a recording that cannot be read.
func writeCues(
	w io.Writer, segments iter.Seq2[Segment, error], header string, cue func(number int, s Segment) string,
) error {
	count := 0
	for s, err := range segments {
		if err != nil {
			return err
		}
		count++
		if _, err := io.WriteString(w, header+cue(count, s)); err != nil {
			return err
		}
		header = ""
	}
	_, err := io.WriteString(w, header)
	return err
}
