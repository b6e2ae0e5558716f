package whisper

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"time"

	"github.com/tenon-ml/tenon/audio"
	"github.com/tenon-ml/tenon/models/internal/decoding"
)

// TranscribeOptions adjust transcription. The zero value detects the language, and takes the likeliest token each
// time, unless the model's generation_config.json says otherwise.
type TranscribeOptions struct {
	// Language is that of the speech, as a code such as "fr" or a name such as "French".
	Language string
	// Translate asks for the text in English.
	Translate bool
	// Timestamps divides a recording of up to 30 seconds into timed phrases, as a longer one always is.
	// Without it, such a recording is one segment.
	Timestamps bool
	// Beams, if not 0, is the number of sequences that the search keeps.
	Beams int

	// Progress, if not nil, is called after each window of 30 seconds. The total is 0 if it is not known.
	Progress func(done, total time.Duration)
}

// Check reports an option that is out of range for any model.
func (o TranscribeOptions) Check() error { return decoding.CheckBeams(o.Beams) }

// A Segment is a stretch of speech.
type Segment struct {
	Start, End time.Duration
	// Text starts with a space in languages that have them, so that the segments join into the transcript.
	Text string
	// Language is the code of the one that is spoken.
	Language string
	// Tokens are those of the text, with those of its times.
	Tokens []int32
}

// Transcribe yields the segments of mono samples at [SampleRate], a window at a time. Silence has none.
// An error, such as that of ctx, is the last thing yielded.
func (m *Model) Transcribe(ctx context.Context, samples []float32, o TranscribeOptions) iter.Seq2[Segment, error] {
	return m.segments(ctx, o, func(t *transcription) error {
		return t.twice(func(pass func(source) error) error { return pass(&sliceSource{samples}) })
	})
}

// TranscribeFile is [Model.Transcribe] for a file that package audio reads, in memory that does not grow with it.
func (m *Model) TranscribeFile(ctx context.Context, path string, o TranscribeOptions) iter.Seq2[Segment, error] {
	return m.segments(ctx, o, func(t *transcription) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return t.read(file)
	})
}

// TranscribeReader is [Model.TranscribeFile] for the bytes of a file.
//
// Whisper's features depend on the loudest moment of the whole recording, so a long one is read twice if r can seek.
// If it cannot, the loudest moment so far is used, and the text may differ slightly.
func (m *Model) TranscribeReader(ctx context.Context, r io.Reader, o TranscribeOptions) iter.Seq2[Segment, error] {
	return m.segments(ctx, o, func(t *transcription) error { return t.read(r) })
}

// errStopped ends a transcription whose caller wants no more.
var errStopped = errors.New("stopped")

func (m *Model) segments(
	ctx context.Context, o TranscribeOptions, work func(*transcription) error,
) iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		t, err := m.newTranscription(ctx, o, func(s Segment) bool { return yield(s, nil) })
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = work(t)
		}
		if err != nil && !errors.Is(err, errStopped) {
			yield(Segment{}, err)
		}
	}
}

func (t *transcription) read(r io.Reader) error {
	decode := func(pass func(source) error) error {
		samples, err := audio.NewReader(r, audio.Options{Rate: SampleRate})
		if err != nil {
			return err
		}
		defer samples.Close()
		return pass(samples)
	}
	seeker, ok := r.(io.Seeker)
	if !ok {
		return decode(t.transcribe)
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return decode(t.transcribe) // a pipe
	}
	return t.twice(func(pass func(source) error) error {
		if _, err := seeker.Seek(start, io.SeekStart); err != nil {
			return err
		}
		return decode(pass)
	})
}
