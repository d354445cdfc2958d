# CloudFormation: sends an EKS cluster's audit log to auditsift through Amazon Data Firehose.
AWSTemplateFormatVersion: "2010-09-09"
Parameters:
  Cluster:
    Type: String
    Description: The EKS cluster's name. Its audit logging must be on.
  Endpoint:
    Type: String
    AllowedPattern: "https://.+"
    Description: https://HOST of auditsift or its load balancer. Firehose needs port 443, and a certificate from a public CA.
  AccessKey:
    Type: String
    NoEcho: true
    Description: The cluster's ingest token, which Firehose sends in X-Amz-Firehose-Access-Key.

Resources:
  # What could not be delivered within the retries lands here.
  Backup:
    Type: AWS::S3::Bucket

  FirehoseRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: firehose.amazonaws.com}}]
      Policies:
        - PolicyName: backup
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["s3:AbortMultipartUpload", "s3:GetBucketLocation", "s3:GetObject", "s3:ListBucket", "s3:ListBucketMultipartUploads", "s3:PutObject"]
                Resource: [{"Fn::Sub": "${Backup.Arn}"}, {"Fn::Sub": "${Backup.Arn}/*"}]

  Stream:
    Type: AWS::KinesisFirehose::DeliveryStream
    Properties:
      DeliveryStreamType: DirectPut
      HttpEndpointDestinationConfiguration:
        EndpointConfiguration:
          Name: auditsift
          Url: {"Fn::Sub": "${Endpoint}/v1/ingest/${Cluster}"}
          AccessKey: {Ref: AccessKey}
        RoleARN: {"Fn::GetAtt": [FirehoseRole, Arn]}
        BufferingHints: {IntervalInSeconds: 60, SizeInMBs: 4}
        # By default it gives up after 300 s. This is the most that it allows.
        RetryOptions: {DurationInSeconds: 7200}
        S3BackupMode: FailedDataOnly
        S3Configuration:
          BucketARN: {"Fn::GetAtt": [Backup, Arn]}
          RoleARN: {"Fn::GetAtt": [FirehoseRole, Arn]}

  LogsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: logs.amazonaws.com}}]
      Policies:
        - PolicyName: put
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Allow, Action: ["firehose:PutRecord", "firehose:PutRecordBatch"], Resource: {"Fn::GetAtt": [Stream, Arn]}}]

  Subscription:
    Type: AWS::Logs::SubscriptionFilter
    Properties:
      LogGroupName: {"Fn::Sub": "/aws/eks/${Cluster}/cluster"}
      # A plain term, as a JSON pattern would leave out events that CloudWatch has cut
      # short, and they would go uncounted.
      FilterPattern: '"audit.k8s.io/v1"'
      DestinationArn: {"Fn::GetAtt": [Stream, Arn]}
      RoleArn: {"Fn::GetAtt": [LogsRole, Arn]}
