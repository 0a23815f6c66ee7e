package paramfile

import (
	"strings"
	"testing"
	"time"

	"github.com/trailgate/trailgate/internal/rule"
)

const toKafka = "REPLICAT x\nTARGETDB 'kafka://broker:9092'\n"

func TestKafkaParametersAreRead(t *testing.T) {
	f, err := Parse("x.prm", strings.NewReader(toKafka+`FORMAT debezium, NOSCHEMAS, DECIMALSTRINGS
		KAFKAOPTIONS PARTITIONS 6, REPLICATIONFACTOR 3, TRANSACTIONTIMEOUT 2 MINUTES
		MAP a.b, TARGET a.b;
		TOPIC 'shop.${schemaName}-${tableName}'
		MAP a.c, TARGET a.c, TOPIC 'Own';
		MAP a.d, TARGET a.d;`))
	if err != nil || len(f.Notices) > 0 {
		t.Fatal(err, f)
	}
	if want := (rule.Kafka{Format: rule.Format{NoSchemas: true, DecimalStrings: true}, Partitions: 6, Replicas: 3, Timeout: 2 * time.Minute}); f.Running.Kafka != want {
		t.Errorf("got %+v", f.Running.Kafka)
	}
	for i, want := range []string{"s.t", "Own", "shop.s-t"} {
		if got := f.Rules[i].Options.Topic.For("s", "t"); got != want {
			t.Errorf("statement %d has the topic %s, want %s", i, got, want)
		}
	}
}

func TestParametersMustFitTheTarget(t *testing.T) {
	const all, toDatabase = "\nMAP a.*, TARGET a.*;\nMAP b.*, TARGET b.*;", "REPLICAT x\nTARGETDB 'postgres://host/shop'\n"
	for text, want := range map[string]string{
		toKafka + "FORMAT AVRO":                                       "invalid",
		toKafka + "FORMAT JSON, NOSCHEMAS":                            "NOSCHEMAS",
		toKafka + "TOPIC 'a b'":                                       "invalid a topic's name",
		toKafka + "TOPIC '${table}'":                                  "invalid a topic's name",
		toKafka + "KAFKAOPTIONS":                                      "invalid expected an option",
		toKafka + "KAFKAOPTIONS PARTITONS 3":                          "did you mean PARTITIONS",
		toKafka + "KAFKAOPTIONS NOCREATETOPICS, PARTITIONS 3":         "ignored the size of new topics",
		toKafka + "batchsql":                                          "ignored BATCHSQL",
		toKafka + "BATCHSQL OPSPERBATCH 5":                            "ignored OPSPERBATCH",
		toKafka + "APPLY_PARALLELISM 4":                               "ignored APPLY_PARALLELISM",
		toKafka + "DBOPTIONS SETTAG 01":                               "ignored DBOPTIONS",
		toKafka + "DDL INCLUDE MAPPED":                                "ignored DDL",
		toKafka + "HANDLECOLLISIONS":                                  "ignored HANDLECOLLISIONS",
		toKafka + "REPERROR (23505, IGNORE)":                          "ignored REPERROR 23505",
		toKafka + "REPERROR (DEFAULT, TRANSDISCARD)":                  "unsupported REPERROR with TRANSDISCARD",
		toKafka + "SQLEXEC 'SELECT 1'":                                "unsupported SQLEXEC",
		toKafka + "TABLE c.d, EVENTACTIONS (STOP);":                   "unsupported EVENTACTIONS",
		toKafka + "MAP c.d, TARGET c.d, COMPARECOLS (ON UPDATE ALL);": "unsupported COMPARECOLS",
		toDatabase + "FORMAT XML":                                     "ignored FORMAT",
		toDatabase + "MAP c.d, TARGET c.d, TOPIC 'e';":                "ignored TOPIC",
	} {
		if got := check(t, "x.prm", text+all); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s\ngot %q, want one finding with %q", text, got, want)
		}
	}
}
