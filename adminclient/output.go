package adminclient

import (
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/terminal"
)

// say prints a line.
func (c *Client) say(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if c.options.JSON {
		c.outcome.Output = append(c.outcome.Output, strings.Split(line, "\n")...)
	} else {
		_, _ = io.WriteString(c.options.Out, terminal.Text(line)+"\n") // the command's work is done either way
	}
}

func (c *Client) sayAll(lines []string) {
	for _, line := range lines {
		c.say("%s", line)
	}
}

// confirm prints a line if err is nil.
func (c *Client) confirm(err error, format string, args ...any) error {
	if err == nil {
		c.say(format, args...)
	}
	return err
}

// give sets the command's result.
func (c *Client) give(result any) { c.outcome.Result = result }

// list gives a result that is an array, even if it is empty.
func list[T any](c *Client, items []T) { c.give(append([]T{}, items...)) }

func (c *Client) finish(o *api.Outcome, err error) {
	if o.OK = err == nil; err != nil {
		o.Error = err.Error()
	}
	if c.options.JSON {
		_ = terminal.JSON(c.options.Out, o) // as in say
	}
}

// newLog returns a logger whose warnings are part of the outcome too.
func (c *Client) newLog() hclog.Logger {
	log := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	log.RegisterSink(sink{c})
	return log
}

type sink struct{ *Client }

func (s sink) Accept(_ string, level hclog.Level, message string, args ...any) {
	if s.options.Log.Log(level, message, args...); level < hclog.Warn {
		return
	}
	for i := 0; i+1 < len(args); i += 2 {
		message += fmt.Sprintf(", %v=%v", args[i], args[i+1])
	}
	s.outcome.Warnings = append(s.outcome.Warnings, message)
}
