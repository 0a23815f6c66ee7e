package adminclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/trailgate/trailgate/internal/api"
	"github.com/trailgate/trailgate/internal/command"
)

// loginMark sets apart the answers that belong to a job's DBLOGIN.
const loginMark = "DBLOGIN: "

// looking are the first words of the commands that change nothing.
var looking = strings.Fields("INFO STATUS STATS LAG VIEW VALIDATE HELP")

var errReadOnly = errors.New("this token may only read")

// Serve runs one command that a Manager has received, which it reads from job, and prints the outcome as JSON.
// The command can name no file outside the home.
func Serve(ctx context.Context, opts Options, job io.Reader) error {
	opts.JSON, opts.Log, opts.Interactive = true, nil, false
	c := New(opts)
	if err := json.NewDecoder(job).Decode(&c.job); err != nil {
		return err
	}
	c.options.Interactive, c.admin.Caller = c.job.Interactive, c.job.Caller
	step, err := c.admit(c.job.Command.Command)
	if err != nil {
		c.finish(&api.Outcome{Command: step.Name}, err)
		return nil
	}
	_ = c.run(ctx, step) // the outcome tells of it
	return nil
}

func (c *Client) admit(text string) (step command.Step[action], err error) {
	steps, err := c.commands.Parse(typed, strings.NewReader(text))
	if err != nil || len(steps) != 1 {
		return step, cmp.Or(err, errors.New("send one command at a time"))
	}
	switch step = steps[0]; {
	case slices.Contains(staysHere, step.Name) && step.Name != "HELP":
		return step, fmt.Errorf("%s is for the admin client itself", step.Name)
	case c.job.ReadOnly && !slices.Contains(looking, strings.Fields(step.Name)[0]):
		return step, errReadOnly
	}
	for _, path := range step.Paths {
		err = cmp.Or(err, c.admin.Home.Confine(path))
	}
	return step, err
}

// logInForJob runs the job's DBLOGIN, which shows only if it fails.
func (c *Client) logInForJob(ctx context.Context) error {
	step, err := c.admit(c.job.Login)
	if err != nil || step.Name != "DBLOGIN" {
		return cmp.Or(err, errors.New("a login is a DBLOGIN command"))
	}
	quiet, job := *c, *c.job
	quiet.outcome, quiet.job, job.Answers = &api.Outcome{}, &job, map[string]string{}
	for question, answer := range c.job.Answers {
		if own, is := strings.CutPrefix(question, loginMark); is {
			job.Answers[own] = answer
		}
	}
	err = step.Action(ctx, &quiet)
	c.database = quiet.database
	return err
}

// answerOfJob gives up the command if its sender has yet to be asked.
func (c *Client) answerOfJob(question string, secret bool) (string, error) {
	answer, given := c.job.Answers[question]
	if !given {
		c.outcome.Question = &api.Question{Text: question, Secret: secret}
		return "", errDeclined
	}
	return answer, nil
}
