// Package kafka sends messages to a cluster in transactions, each of which also
// moves a group's checkpoint.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/trailgate/trailgate/internal/rule"
	"github.com/trailgate/trailgate/internal/session"
)

// patience is how long the brokers may take over one step. The client itself would try for ever, and tell nobody.
const patience = 30 * time.Second

// ErrSilent is part of the passing fault of brokers that are down, or cut off.
var ErrSilent = fmt.Errorf("no answer within %s", patience)

// Cluster is a connection to the brokers. It serves one goroutine, and is of no use after a passing fault.
type Cluster struct {
	settings rule.Kafka
	options  []kgo.Opt
	client   *kgo.Client
	topics   topicSet
}

// Connect checks that a broker answers, and changes nothing. Path finds the files that the address names.
func Connect(ctx context.Context, text string, settings rule.Kafka, path func(string) string) (*Cluster, error) {
	a, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	c := &Cluster{settings: settings, topics: topicSet{byName: map[string]*Topic{}}}
	if c.options, err = a.options(path); err != nil {
		return nil, err
	}
	c.options = append(c.options, kgo.ClientID("trailgate"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(250*time.Millisecond), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if c.client, err = c.newClient(kgo.ProducerLinger(0), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond)); err != nil {
		return nil, err
	}
	if err := step(ctx, "connecting to Kafka at "+strings.Join(a.brokers, ","), c.client.Ping); err != nil {
		c.Close()
		return nil, fmt.Errorf("%w; check the address, its sslmode and sasl, and the login", err)
	}
	return c, nil
}

func (c *Cluster) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.options, more)...)
}

// Close ends the connection.
func (c *Cluster) Close() { c.client.Close() }

// step bounds the time of work, and says of its fault whether a new connection may cure it.
func step(ctx context.Context, doing string, work func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch err := work(bounded); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		return fmt.Errorf("%w: %s: %w", session.ErrInterrupted, doing, ErrSilent)
	case passes(err):
		return fmt.Errorf("%w: %s: %w", session.ErrInterrupted, doing, err)
	default:
		return fmt.Errorf("%s: %w%s", doing, err, adviceOn(err))
	}
}

// ofTransaction are the errors that end a transaction, and say nothing about the next. Brokers fence a
// producer whose transaction has timed out just as one that is replaced; Claim tells the two apart.
// A message that is too large for them has met a limit that was lowered, and a new connection learns that.
var ofTransaction = []error{
	kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.InvalidProducerIDMapping, kerr.UnknownProducerID, kerr.TransactionAbortable,
	kerr.ConcurrentTransactions, kerr.OperationNotAttempted, kerr.OutOfOrderSequenceNumber, kerr.UnknownServerError, kerr.MessageTooLarge,
}

func passes(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal.Retriable || slices.Contains(ofTransaction, error(refusal))
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, network := errors.AsType[net.Error](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	return !untrusted && !notTLS && (network || hungUp || kgo.IsRetryableBrokerErr(err) || session.Transient(err))
}

func adviceOn(err error) string {
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return " The user needs Describe, DescribeConfigs and Write on the topic, Create to make it, and Read on that of the checkpoints"
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed):
		return " The user needs Write on the transactional IDs that begin with the name of the checkpoints' topic"
	case errors.Is(err, kerr.InvalidTransactionTimeout):
		return " Lower KAFKAOPTIONS TRANSACTIONTIMEOUT, or raise the brokers' transaction.max.timeout.ms"
	}
	return ""
}
