"""Mage's stock example downloads a passenger list. Here that one address answers with made-up rows."""

import email
import io
import urllib.request
import urllib.response

ROWS = b"""PassengerId,Survived,Pclass,Name,Sex,Age,SibSp,Parch,Ticket,Fare,Cabin,Embarked
1,0,3,A,male,22,1,0,T1,7.25,,S
2,1,1,B,female,,1,0,T2,71.5,C1,C
3,1,2,C,female,40,0,2,T3,,,Q
"""


class PassengerList(urllib.request.BaseHandler):
    def default_open(self, request):
        if "titanic.csv" not in request.full_url:
            return None
        reply = urllib.response.addinfourl(
            io.BytesIO(ROWS), email.message_from_string(""), request.full_url, 200
        )
        reply.msg = "OK"
        return reply


urllib.request.install_opener(urllib.request.build_opener(PassengerList))
