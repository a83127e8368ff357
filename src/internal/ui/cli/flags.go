package cli

import (
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/agent-core-system/agent-core-system/src/internal/tomlfile"
)

// duration is a flag that is written as in the settings.
type duration time.Duration

func (d *duration) Set(text string) error {
	var parsed tomlfile.Duration
	err := parsed.UnmarshalText([]byte(text))
	*d = duration(parsed.Duration)
	return err
}

func (d *duration) String() string { return "" }

func (*duration) Type() string { return "duration" }

// moment is a flag that takes a time, or how long ago.
type moment struct{ stamp *timestamppb.Timestamp }

func (m *moment) Set(text string) error {
	var ago duration
	if ago.Set(text) == nil {
		m.stamp = timestamppb.New(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			m.stamp = timestamppb.New(parsed)
			return nil
		}
	}
	return errors.New(`give how long ago, such as 2h or 7d, or a time, such as 2026-12-25 or "2026-12-25 14:30"`)
}

func (*moment) String() string { return "" }

func (*moment) Type() string { return "time" }
