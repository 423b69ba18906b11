image: CHANGE-ME
store:
  bucket: CHANGE-ME
recovery:
  recipients: [CHANGE-ME]
