#!/usr/bin/env bash
# usage: pubsub.sh PROJECT CLUSTER https://HOST TOKEN_FILE
# Sends a GKE cluster's audit log to auditsift by Pub/Sub push. HOST is auditsift or a
# load balancer in front of it, and needs a certificate from a public CA, as Pub/Sub accepts no other.
# The first line of TOKEN_FILE is the cluster's ingest token. It becomes part of the
# subscription's URL, so whoever can see the subscription can read it.
set -euo pipefail
project=${1:?PROJECT}
cluster=${2:?CLUSTER}
endpoint=${3:?https://HOST}
token_file=${4:?TOKEN_FILE}
name="auditsift-$cluster"

token=$(head -n 1 "$token_file")
if [[ ! $token =~ ^[A-Za-z0-9._~-]+$ ]]; then
	echo "the token in $token_file must fit in a URL as it is; make one with: openssl rand -hex 32" >&2
	exit 2
fi

gcloud pubsub topics create "$name" --project "$project"

# These flags override Pub/Sub's defaults, which are to wait 10 s for an answer, retry
# at once, and delete a subscription that has been idle for 31 days.
gcloud pubsub subscriptions create "$name" --project "$project" --topic "$name" \
	--push-endpoint "$endpoint/v1/ingest/$cluster?token=$token" \
	--ack-deadline 60 --min-retry-delay 10s --max-retry-delay 600s \
	--message-retention-duration 7d --expiration-period never

gcloud logging sinks create "$name" "pubsub.googleapis.com/projects/$project/topics/$name" --project "$project" \
	--log-filter "resource.type=\"k8s_cluster\" AND resource.labels.cluster_name=\"$cluster\" AND protoPayload.serviceName=\"k8s.io\""

gcloud pubsub topics add-iam-policy-binding "$name" --project "$project" --role roles/pubsub.publisher \
	--member "$(gcloud logging sinks describe "$name" --project "$project" --format 'value(writerIdentity)')"
