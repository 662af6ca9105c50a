/**/teacher:
  ros__parameters:
    lesson: branches
